# With the Dask operator installed in the namespace dask-operator:  kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: mcda
resources:
  - kubernetes/namespace.yaml
  - kubernetes/cluster.yaml
  - kubernetes/cronjob.yaml
configMapGenerator:
  - name: mcda-config
    files: [nightly.toml]
images:
  - name: l1-mcda
    newName: registry.example.com/l1-mcda
    newTag: 0.2.0
