apiVersion: v2
name: fairlog
description: A quota and fair-share scheduler for shared compute, whose whole history is a log
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
