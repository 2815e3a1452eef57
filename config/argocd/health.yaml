# Argo CD's health checks for our kinds, as a patch of its ConfigMap:
#
#   kubectl patch configmap argocd-cm --namespace argocd --patch-file config/argocd/health.yaml
data:
  resource.customizations.health.temporal.io_WorkerDeployment: |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready, available = conditions.Ready, conditions.Available or {}
    if ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the controller."}
    end
    -- These problems change only the message. The health Degraded would fail a sync for one stuck workflow.
    local shown, message = {WorkflowsStuck = true, ActivitiesFailing = true}, ""
    for _, problem in ipairs(status.problems or {}) do
      if shown[problem.reason] then
        shown[problem.reason] = false
        message = message .. problem.reason .. ": " .. problem.message .. " "
      end
    end
    message = message .. (ready.message or "")
    if ready.status == "True" then
      return {status = "Healthy", message = message}
    elseif (conditions.Stalled or {}).status == "True" or available.reason == "NoActivePollers" then
      return {status = "Degraded", message = message}
    elseif ready.reason == "Paused" or ready.reason == "WaitingForApproval" then
      return {status = "Suspended", message = message}
    end
    return {status = "Progressing", message = message}
  resource.customizations.health.temporal.io_Connection: &by-ready |
    local status = obj.status or {}
    -- These reasons may be temporary: the missing object may come later in the same sync.
    local waiting = {WorkerDeploymentNotFound = true, WorkerGroupNotFound = true, AuthSecretInvalid = true, EndpointInvalid = true}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" and status.observedGeneration == obj.metadata.generation then
        if condition.status == "True" then
          return {status = "Healthy", message = condition.message}
        elseif condition.status == "False" and not waiting[condition.reason] then
          return {status = "Degraded", message = condition.message}
        end
        return {status = "Progressing", message = condition.message}
      end
    end
    return {status = "Progressing", message = "Waiting for the controller."}
  resource.customizations.health.temporal.io_WorkerResourceTemplate: *by-ready
  resource.customizations.health.rollcall.dev_Notifier: *by-ready
  resource.customizations.health.rollcall.dev_ClusterNotifier: *by-ready
  resource.customizations.health.temporal.io_ClusterConnection: |
    return {status = "Healthy", message = "See the status of each WorkerDeployment that uses it."}
  resource.customizations.health.rollcall.dev_ControllerStatus: |
    local conditions = {}
    for _, condition in ipairs((obj.status or {}).conditions or {}) do
      conditions[condition.type] = condition
    end
    local available, degraded, progressing = conditions.Available or {}, conditions.Degraded or {}, conditions.Progressing or {}
    if available.status == "False" then
      return {status = "Degraded", message = available.message}
    elseif degraded.status == "True" then
      return {status = "Degraded", message = degraded.message}
    elseif available.status ~= "True" or progressing.status == "True" then
      return {status = "Progressing", message = progressing.message}
    end
    return {status = "Healthy"}
