# Small definitions under the names of the KubeVela built-ins that the addon and the examples use.
# They are for a sandbox that has vela-core but not its chart, and take few of the real ones' parameters.
apiVersion: core.oam.dev/v1beta1
kind: ComponentDefinition
metadata: {name: k8s-objects, namespace: vela-system}
spec:
  workload: {type: autodetects.core.oam.dev}
  schematic:
    cue:
      template: |
        parameter: objects: [...{...}]
        output: parameter.objects[0]
        outputs: {for position, item in parameter.objects if position != 0 {"objects-\(position)": item}}
---
apiVersion: core.oam.dev/v1beta1
kind: ComponentDefinition
metadata: {name: webservice, namespace: vela-system}
spec:
  workload: {type: deployments.apps, definition: {apiVersion: apps/v1, kind: Deployment}}
  status:
    healthPolicy: |
      seen: {for field in ["observedGeneration", "replicas", "updatedReplicas", "readyReplicas"] {(field): *0 | int}}
      seen: context.output.status
      wanted: context.output.spec.replicas
      isHealth: seen.observedGeneration >= context.output.metadata.generation && seen.replicas == wanted && seen.updatedReplicas == wanted && seen.readyReplicas == wanted
  schematic:
    cue:
      template: |
        parameter: close({image: string, cmd?: [...string], cpu?: string, memory?: string, labels?: {[string]: string}})
        output: {apiVersion: "apps/v1", kind: "Deployment"}
        output: spec: selector: matchLabels: "app.oam.dev/component": context.name
        output: spec: template: metadata: labels: {
          "app.oam.dev/component": context.name
          if parameter.labels != _|_ {parameter.labels}
        }
        output: spec: template: spec: containers: [{
          name:  context.name
          image: parameter.image
          if parameter.cmd != _|_ {command: parameter.cmd}
          for r in ["cpu", "memory"] if parameter[r] != _|_ {
            resources: {requests: (r): parameter[r], limits: (r): parameter[r]}
          }
        }]
---
apiVersion: core.oam.dev/v1beta1
kind: ComponentDefinition
metadata: {name: daemon, namespace: vela-system}
spec:
  workload: {type: daemonsets.apps, definition: {apiVersion: apps/v1, kind: DaemonSet}}
  status:
    healthPolicy: |
      seen: {for field in ["observedGeneration", "updatedNumberScheduled"] {(field): *0 | int}}
      seen: context.output.status
      wanted: context.output.status.desiredNumberScheduled
      isHealth: seen.observedGeneration >= context.output.metadata.generation && seen.updatedNumberScheduled == wanted && context.output.status.numberReady == wanted
  schematic:
    cue:
      template: |
        parameter: close({image: string})
        output: {apiVersion: "apps/v1", kind: "DaemonSet"}
        output: spec: selector: matchLabels: "app.oam.dev/component": context.name
        output: spec: template: metadata: labels: "app.oam.dev/component": context.name
        output: spec: template: spec: containers: [{name: context.name, image: parameter.image}]
---
apiVersion: core.oam.dev/v1beta1
kind: TraitDefinition
metadata: {name: json-patch, namespace: vela-system}
spec:
  schematic:
    cue:
      template: |
        parameter: close({operations: [...{...}]})
        // +patchStrategy=jsonPatch
        patch: {operations: parameter.operations}
---
apiVersion: core.oam.dev/v1beta1
kind: WorkflowStepDefinition
metadata: {name: deploy, namespace: vela-system}
spec:
  schematic:
    cue:
      template: |
        import "vela/op"
        parameter: policies: [...string]
        step: op.#Deploy & {policies: parameter.policies, parallelism: 5, ignoreTerraformComponent: true}
