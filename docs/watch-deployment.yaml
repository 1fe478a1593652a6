# kdoctor watch for every group of a cluster, with metrics and pages. Change the image, the brokers
# and the policy. The Secret holds the connection settings, and any file that they name:
#
#   kubectl create secret generic kdoctor-client --from-file=client.properties
#
# The pages name hosts and clients and have no login, so keep the Service inside the cluster.
apiVersion: v1
kind: ConfigMap
metadata:
  name: kdoctor-policy
data:
  # It is read at the start: after a change, run kubectl rollout restart deployment/kdoctor.
  policy.yaml: |
    groups:
      - group: "billing*"
        owner: payments
        runbook: https://wiki.example.com/billing
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kdoctor
spec:
  # A second replica would double the load on the brokers, and every alert.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: kdoctor
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kdoctor
    spec:
      automountServiceAccountToken: false
      # Otherwise the Service below would set variables that start with KDOCTOR_.
      enableServiceLinks: false
      containers:
        - name: kdoctor
          image: registry.example.com/kdoctor:VERSION
          args:
            - watch
            - --all
            - --exclude=console-consumer-*
            - --command-config=/etc/kdoctor/client/client.properties
            - --policy=/etc/kdoctor/policy/policy.yaml
            - --listen=0.0.0.0:9464
            - --pages
          env:
            - name: KDOCTOR_BOOTSTRAP_SERVER
              value: kafka:9093
          ports:
            - name: http
              containerPort: 9464
          # It answers while the cluster is down, so an outage restarts nothing.
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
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
            - name: policy
              mountPath: /etc/kdoctor/policy
      volumes:
        - name: client
          secret:
            secretName: kdoctor-client
        - name: policy
          configMap:
            name: kdoctor-policy
---
apiVersion: v1
kind: Service
metadata:
  name: kdoctor
spec:
  selector:
    app.kubernetes.io/name: kdoctor
  ports:
    - name: http
      port: 9464
      targetPort: http
