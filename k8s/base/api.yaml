apiVersion: apps/v1
kind: Deployment
metadata:
  name: geodet-api
spec:
  # SQLite allows one pod at a time. With GEODET_DATABASE in the secret, there can be more.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: geodet-api}
  template:
    metadata:
      labels: {app.kubernetes.io/name: geodet-api}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: api
          image: geodet:0.2.0
          command: [geodet, serve]
          args: [/results, --host=0.0.0.0, --port=8000, --root=/imagery, --scheduler=$(SCHEDULER)]
          env:
            - {name: GEODET_PUBLIC_URL, value: "https://geodet.example.org"}
          envFrom:
            - configMapRef: {name: geodet-dask}
            - secretRef: {name: geodet-api}
            - secretRef: {name: geodet-s3, optional: true}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 4Gi}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /ready, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: imagery, mountPath: /imagery, readOnly: true}
            - {name: results, mountPath: /results}
      volumes:
        - {name: scratch, emptyDir: {sizeLimit: 10Gi}}
        - {name: tls, secret: {secretName: geodet-tls}}
        - {name: imagery, persistentVolumeClaim: {claimName: geodet-imagery}}
        - {name: results, persistentVolumeClaim: {claimName: geodet-results}}
---
apiVersion: v1
kind: Service
metadata:
  name: geodet-api
spec:
  selector: {app.kubernetes.io/name: geodet-api}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: geodet-api
  annotations: # Uploads stream through, and the API limits their size itself.
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "600"
spec:
  tls:
    - {hosts: [geodet.example.org], secretName: geodet-ingress}
  rules:
    - host: geodet.example.org
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: geodet-api, port: {name: http}}
