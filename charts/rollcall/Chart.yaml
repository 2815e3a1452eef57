apiVersion: v2
name: rollcall
description: Rolls out Temporal workers version by version, and says whether work is being served
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [temporal, progressive-delivery]
