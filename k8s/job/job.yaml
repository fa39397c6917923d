# One batch on the standing cluster. Each retry resumes from the finished tiles.
apiVersion: batch/v1
kind: Job
metadata:
  name: geodet-run
spec:
  backoffLimit: 3
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: run
          image: geodet:0.2.0
          command: [geodet, run]
          args: [/imagery, --out=/results, --collection=delivery, --scheduler=$(SCHEDULER), --json]
          envFrom:
            - configMapRef: {name: geodet-dask}
            - secretRef: {name: geodet-s3, optional: true}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 4Gi}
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
