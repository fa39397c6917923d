# Mutual TLS for the scheduler, the workers and their clients.
apiVersion: v1
kind: ConfigMap
metadata:
  name: geodet-dask
data:
  # The operator would set a tcp:// address, so workers name this one on their command line.
  SCHEDULER: tls://geodet-scheduler:8786
  DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
  DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /tls/ca.crt
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /tls/tls.key
  DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /tls/tls.key
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /tls/tls.key
  # The operator has no certificate, so it scales the cluster through the scheduler's HTTP API.
  DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES: '["distributed.http.health", "distributed.http.scheduler.api"]'
  DASK_DISTRIBUTED__WORKER__HTTP__ROUTES: '["distributed.http.health"]'
---
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: geodet
spec:
  scheduler:
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: geodet
        dask.org/component: scheduler
      ports: # The operator looks for these two names.
        - {name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm}
        - {name: http-dashboard, protocol: TCP, port: 8787, targetPort: http}
    spec:
      automountServiceAccountToken: false
      securityContext: &user
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: geodet:0.2.0
          command: [dask, scheduler]
          args: [--protocol=tls, --host=0.0.0.0, --port=8786, --no-dashboard, "--dashboard-address=0.0.0.0:8787"]
          envFrom:
            - configMapRef: {name: geodet-dask}
          ports:
            - {name: tcp-comm, protocol: TCP, containerPort: 8786}
            - {name: http, protocol: TCP, containerPort: 8787}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "1", memory: 2Gi}
          readinessProbe: &ready
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe: &alive
            httpGet: {path: /health, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          securityContext: &locked
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - &scratch-mount {name: scratch, mountPath: /tmp}
            - &tls-mount {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - &scratch {name: scratch, emptyDir: {sizeLimit: 2Gi}}
        - &tls {name: tls, secret: {secretName: geodet-tls}}
  worker:
    replicas: 1
    spec:
      automountServiceAccountToken: false
      securityContext: *user
      containers:
        - name: worker
          image: geodet:0.2.0
          command: [dask, worker]
          args:
            - --nthreads=2
            - $(SCHEDULER)
            - --name=$(DASK_WORKER_NAME) # The operator sets it, and removes a retired worker's pod by it.
            - --no-nanny # Kubernetes restarts a worker that dies.
            - --worker-port=8789
            - --no-dashboard
            - --dashboard-address=0.0.0.0:8788
          envFrom:
            - configMapRef: {name: geodet-dask}
            - secretRef: {name: geodet-s3, optional: true}
          ports:
            - {name: tcp-comm, protocol: TCP, containerPort: 8789}
            - {name: http, protocol: TCP, containerPort: 8788}
          resources:
            requests: {cpu: "2", memory: 3Gi}
            limits: {cpu: "2", memory: 3Gi}
          readinessProbe: *ready
          livenessProbe: *alive
          securityContext: *locked
          volumeMounts:
            - *scratch-mount
            - *tls-mount
            - {name: imagery, mountPath: /imagery, readOnly: true}
            - {name: results, mountPath: /results, readOnly: true}
      volumes:
        - *scratch
        - *tls
        - {name: imagery, persistentVolumeClaim: {claimName: geodet-imagery}}
        - {name: results, persistentVolumeClaim: {claimName: geodet-results}}
---
apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: geodet
spec:
  cluster: geodet
  minimum: 1
  maximum: 20
