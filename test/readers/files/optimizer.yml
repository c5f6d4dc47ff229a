%YAML:1.0
---
annex_HarmonySearch:
   formatVersion: 1
   termType: 1
   maxCount: 7
   pitchRate: 0.5
   lower: [ 0., 1. ]
   upper: [ 2. ]
