apiVersion: batch/v1
kind: CronJob
metadata:
  name: mcda-nightly
spec:
  schedule: "30 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 14400
  jobTemplate:
    spec:
      # A second attempt resumes where the first stopped.
      backoffLimit: 2
      activeDeadlineSeconds: 72000
      podFailurePolicy:
        rules:
          # A wrong configuration (2) or skipped tiles (3) need a person, not another attempt.
          - action: FailJob
            onExitCodes: {operator: In, values: [2, 3]}
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: nightly
              image: l1-mcda
              args:
                - mcda
                - nightly
                - /data/nightly.toml
                - --scheduler=tcp://mcda-scheduler:8786
                - --cluster-timeout=600
                - --json
              envFrom:
                - secretRef: {name: mcda-s3, optional: true}
              resources:
                requests: {cpu: 500m, memory: 2Gi}
                limits: {memory: 4Gi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: data, mountPath: /data}
                - {name: config, mountPath: /data/nightly.toml, subPath: nightly.toml}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: mcda-data}
            - name: config
              configMap: {name: mcda-config}
