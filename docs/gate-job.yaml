# The post-deploy gate as a Job, which fails unless the group is seen to be healthy. Change the image,
# the brokers and the group. Create it after the rollout, with the Secret of watch-deployment.yaml:
#
#   kubectl rollout status deployment/billing
#   kubectl create -f gate-job.yaml
#
# To fail only on what is new, mount a report from before the deploy and add --baseline.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: billing-gate-
spec:
  # The gate does its own waiting. A retry could pass a release that has failed it.
  backoffLimit: 0
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: kdoctor
          image: registry.example.com/kdoctor:VERSION
          args:
            - watch
            - --group=billing
            - --command-config=/etc/kdoctor/client/client.properties
            - --until-healthy
            - --for=1m
            - --fail-after=1m
            - --output=text
          env:
            - name: KDOCTOR_BOOTSTRAP_SERVER
              value: kafka:9093
          # The last lines, which say why it failed, then show in kubectl describe pod.
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: client
              mountPath: /etc/kdoctor/client
      volumes:
        - name: client
          secret:
            secretName: kdoctor-client
