# Copy this directory into your repository, and list it under "components" in your kustomization.yaml.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations: [name-references.yaml]
