// The settings that the tests vary. A real worker needs only workflowBundle: { codePath }.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

import type { Duration } from '@temporalio/common';
import { Runtime, type WorkerOptions } from '@temporalio/worker';

/** A bug that this worker simulates. The environment variable WORKER_FLAW selects it. */
export type Fault =
  | 'unversioned'
  | 'gatefails'
  | 'ordersfail'
  | 'orderspanic'
  | 'activitiesfail'
  | 'replaybreaks'
  | 'slow'
  | 'activitiesonly';

export const fault = process.env.WORKER_FLAW as Fault | undefined;

export const bundlePath = join(__dirname, 'workflow-bundle.js');

export function installRuntime(): void {
  const bindAddress = process.env.METRICS_ADDRESS;
  Runtime.install({
    workerHeartbeatInterval: process.env.HEARTBEAT_INTERVAL as Duration | undefined,
    telemetryOptions: bindAddress ? { metrics: { prometheus: { bindAddress } } } : undefined,
  });
}

export function testOptions(): Partial<WorkerOptions> {
  // This is the default identity in a real pod. Pods of the local cluster share one host name.
  const options: Partial<WorkerOptions> = { identity: `${process.pid}@${process.env.HOSTNAME}` };
  if (fault === 'unversioned') {
    options.workerDeploymentOptions = undefined;
  }
  if (fault !== 'activitiesonly') {
    // Workflow code cannot read the environment, so the fault becomes a part of that code.
    options.workflowBundle = { code: readFileSync(bundlePath, 'utf8').replace('FAULT_PLACEHOLDER', fault ?? '') };
  }
  return options;
}
