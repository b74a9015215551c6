# Values for Dagster's chart, at the version of dagster in constraints.txt. Change the lines marked
# YOURS, and make the secret `hermes` first: docs/deployment.md has the commands.

global:
  postgresqlSecretName: hermes
generatePostgresqlPasswordSecret: false
generateCeleryConfigSecret: false
rbacEnabled: false # nothing here calls the Kubernetes API

postgresql:
  enabled: false
  postgresqlHost: postgres.example.com # YOURS
  postgresqlUsername: dagster
  postgresqlDatabase: dagster
  postgresqlPassword: "" # not the chart's default
  postgresqlScheme: postgresql+psycopg2 # SQLAlchemy would look for psycopg 3

telemetry:
  enabled: false

# Runs are light processes in the code server, and their steps go to the workers. The chart's own
# launcher would start a pod for each, and fail a `refresh` or `approve` for having none.
runLauncher:
  type: CustomRunLauncher
  config:
    customRunLauncher:
      module: dagster
      class: DefaultRunLauncher
      config: {}

computeLogManager:
  type: LocalComputeLogManager
  config:
    localComputeLogManager:
      baseDir: /data/hermes/dagster/storage

additionalInstanceConfig:
  nux:
    enabled: false
  # Makers and Checkers exchange values through this directory.
  local_artifact_storage:
    module: dagster._core.storage.root
    class: LocalArtifactStorage
    config:
      base_dir: /data/hermes/dagster

retention:
  enabled: true
  schedule:
    purgeAfterDays: 7
  sensor:
    purgeAfterDays: {skipped: 1, failure: 30, success: 30}

dagsterWebserver:
  image: &image
    repository: registry.example.com/hermes-pipelines # YOURS, and once more below
    tag: "0.1.0"
    pullPolicy: IfNotPresent
  service:
    port: 3000 # 80 needs root
  readinessProbe:
    httpGet: {path: /server_info, port: 3000}
  labels: &dagster
    hermes/part: dagster
  podSecurityContext: &user
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  securityContext: &unprivileged
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
  volumes: &volumes
    - name: data
      persistentVolumeClaim: {claimName: hermes-data}
  volumeMounts: &mounts
    - {name: data, mountPath: /data}
  resources: &light
    requests: {cpu: 100m, memory: 512Mi}

dagsterDaemon:
  image: *image
  labels: *dagster
  podSecurityContext: *user
  securityContext: *unprivileged
  volumes: *volumes
  volumeMounts: *mounts
  resources: *light
  runCoordinator:
    config:
      queuedRunCoordinator:
        maxConcurrentRuns: -1
        dequeueIntervalSeconds: 1
        tagConcurrencyLimits:
          - key: hermes/queue
            value: {applyLimitPerUniqueValue: true}
            limit: 1
  runMonitoring:
    pollIntervalSeconds: 15

dagster-user-deployments:
  rbacEnabled: false # a subchart does not inherit the value above
  deployments:
    - name: hermes-pipelines
      image: *image
      codeServerArgs: [--module-name, hermes_pipelines.definitions]
      port: 4000
      labels: *dagster
      podSecurityContext: *user
      securityContext: *unprivileged
      volumes: *volumes
      volumeMounts: *mounts
      resources:
        requests: {cpu: 250m, memory: 1Gi}
      envSecrets:
        - name: hermes
      # Named one by one, so that a pod cannot start without them and use an embedded store.
      env:
        - &executor {name: HERMES_EXECUTOR, value: celery}
        - &redis
          name: REDIS_URL
          valueFrom: {secretKeyRef: {name: hermes, key: REDIS_URL}}
        - &postgres
          name: DAGSTER_POSTGRES_URL
          valueFrom: {secretKeyRef: {name: hermes, key: DAGSTER_POSTGRES_URL}}

extraManifests:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: hermes-data
      annotations: {helm.sh/resource-policy: keep} # uninstalling must not delete the raw files
    spec:
      accessModes: [ReadWriteMany]
      storageClassName: shared # YOURS: its locks must hold across nodes
      resources:
        requests: {storage: 200Gi}

  # Dagster's UI and code server have no login. `kubectl port-forward` still reaches them.
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: hermes-dagster}
    spec:
      podSelector: {matchLabels: *dagster}
      policyTypes: [Ingress]
      ingress:
        - from: [{podSelector: {matchLabels: *dagster}}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: hermes-worker}
    spec:
      replicas: 1
      selector: {matchLabels: {hermes/part: worker}}
      template:
        metadata: {labels: {hermes/part: worker}}
        spec:
          <<: &pod
            automountServiceAccountToken: false
            securityContext: *user
            volumes: *volumes
            terminationGracePeriodSeconds: 600 # for a worker to finish the steps in progress
          containers:
            - <<: &container
                name: hermes
                image: registry.example.com/hermes-pipelines:0.1.0 # YOURS
                securityContext: *unprivileged
                volumeMounts: *mounts
                envFrom: [{secretRef: {name: hermes}}]
                env:
                  - *executor
                  - *redis
                  - *postgres
                  # A step arrives with the chart's storage settings, which name this variable.
                  - name: DAGSTER_PG_PASSWORD
                    valueFrom: {secretKeyRef: {name: hermes, key: postgresql-password}}
              args: [hermes-pipelines, worker, --queue, dagster, --concurrency, "3"]
              resources:
                requests: {cpu: "2", memory: 8Gi}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: hermes-maker}
    spec:
      replicas: 1
      selector: {matchLabels: {hermes/part: maker}}
      template:
        metadata: {labels: {hermes/part: maker}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [hermes-pipelines, worker, --queue, maker]
              resources: *light

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: hermes-checker}
    spec:
      replicas: 1
      selector: {matchLabels: {hermes/part: checker}}
      template:
        metadata: {labels: {hermes/part: checker}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [hermes-pipelines, worker, --queue, checker]
              resources: *light

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: hermes-query}
    spec:
      replicas: 1
      selector: {matchLabels: {hermes/part: query}}
      template:
        metadata: {labels: {hermes/part: query}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [hermes-pipelines, serve, --host, 0.0.0.0, --port, "8000"]
              ports: [{name: http, containerPort: 8000}]
              resources:
                requests: {cpu: "1", memory: 5Gi}
              readinessProbe:
                httpGet: {path: /healthz, port: http}
                timeoutSeconds: 5
              # Not /healthz, which fails while Redis is down: a restart would not fix that.
              livenessProbe:
                tcpSocket: {port: http}
                initialDelaySeconds: 60

  - apiVersion: v1
    kind: Service
    metadata: {name: hermes-query}
    spec:
      selector: {hermes/part: query}
      ports: [{name: http, port: 8000, targetPort: http}]
