apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: geodet-imagery
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 500Gi}
---
# Also holds the API's uploads, which is why workers read it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: geodet-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 200Gi}
