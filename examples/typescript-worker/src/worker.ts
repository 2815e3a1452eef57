// A small Temporal worker that Rollcall can roll out.
//
// The function run shows everything that a worker needs for that. It connects with the settings from the environment,
// and turns versioning on with the deployment name and build ID that Rollcall injects.
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { NativeConnection, Worker } from '@temporalio/worker';

import * as activities from './activities';
import { installRuntime, testOptions } from './testing';

function variable(name: string): string {
  const value = process.env[name];
  if (!value) {
    throw new Error(`set the environment variable ${name}`);
  }
  return value;
}

async function run(): Promise<void> {
  installRuntime();
  const { connectionOptions, namespace } = loadClientConnectConfig();
  const worker = await Worker.create({
    connection: await NativeConnection.connect(connectionOptions),
    namespace,
    taskQueue: variable('TASK_QUEUES'),
    activities,
    workerDeploymentOptions: {
      useWorkerVersioning: true,
      version: {
        deploymentName: variable('TEMPORAL_DEPLOYMENT_NAME'),
        buildId: variable('TEMPORAL_WORKER_BUILD_ID'),
      },
      defaultVersioningBehavior: 'PINNED',
    },
    ...testOptions(),
  });
  await worker.run();
}

run().catch((error) => {
  console.error(error);
  process.exit(1);
});
