%YAML:1.0
---
annex_HMM:
   formatVersion: 1
   states: 2
   emission: 1
   mixtures: 2
   termType: 3
   maxIterations: 100
   epsilon: 1.0e-04
   initialization: 1
   symbolCount: 0
   seed: 0
   updates: 63
   varianceFloor: 1.0e-06
   startPrior: 0.
   transitionsPrior: 0.
   symbolsPrior: 0.
   weightsPrior: 0.
   framesPrior: 2.
   meanPrior: !!opencv-matrix
      rows: 1
      cols: 1
      dt: d
      data: [ 10. ]
   variancePrior: !!opencv-matrix
      rows: 1
      cols: 1
      dt: d
      data: [ 4. ]
   covariances: !!opencv-matrix
      rows: 4
      cols: 1
      dt: d
      data: [ 1., 1., 2., 3. ]
   means: !!opencv-matrix
      rows: 4
      cols: 1
      dt: d
      data: [ 0., 2., 5., 6. ]
   weights: !!opencv-matrix
      rows: 2
      cols: 2
      dt: d
      data: [ 0.25, 0.75, 0.5, 0.5 ]
   start: !!opencv-matrix
      rows: 1
      cols: 2
      dt: d
      data: [ 1., 0. ]
   transitions: !!opencv-matrix
      rows: 2
      cols: 2
      dt: d
      data: [ 0.5, 0.5, 0., 1. ]
