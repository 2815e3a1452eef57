// Bundles the workflows at build time, so that a pod starts quickly.
import { writeFileSync } from 'node:fs';

import { bundleWorkflowCode } from '@temporalio/worker';

import { bundlePath } from './testing';

void bundleWorkflowCode({ workflowsPath: require.resolve('./workflows') }).then(({ code }) => {
  writeFileSync(bundlePath, code);
});
