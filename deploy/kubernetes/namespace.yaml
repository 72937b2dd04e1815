apiVersion: v1
kind: Namespace
metadata:
  name: mcda
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# The tiles, the store and the results, at the same path in every pod.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: mcda-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 500Gi
---
# The operator talks to the scheduler without TLS, and whoever reaches a scheduler can run code on
# its workers. Only this namespace and the operator's are let in.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mcda
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: dask-operator
