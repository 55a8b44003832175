<?xml version="1.0"?>
<!DOCTYPE RTKGEOMETRY>
<RTKThreeDCircularGeometry version="3">
    <SourceToIsocenterDistance>100</SourceToIsocenterDistance>
    <SourceToDetectorDistance>150</SourceToDetectorDistance>
    <SourceOffsetX>2</SourceOffsetX>
    <SourceOffsetY>1</SourceOffsetY>
    <ProjectionOffsetX>2</ProjectionOffsetX>
    <ProjectionOffsetY>-1</ProjectionOffsetY>
    <InPlaneAngle>7</InPlaneAngle>
    <OutOfPlaneAngle>4</OutOfPlaneAngle>
  <Projection>
    <GantryAngle>10</GantryAngle>
    <Matrix>
        -146.841503852858   -18.2358713714616    24.5972710184399                 300
         16.5457121772354   -148.658766812656   -11.4372399768661                 -50
        0.173225179433661 -0.0697564737441253   0.982408810822135                -100
    </Matrix>
  </Projection>
  <Projection>
    <GantryAngle>80</GantryAngle>
    <Matrix>
        -27.1088781264122   -18.2358713714616    146.398639754783                 300
        -5.08852315813534   -148.658766812656   -19.4596500947335                 -50
        0.982408810822135 -0.0697564737441253   0.173225179433661                -100
    </Matrix>
  </Projection>
  <Projection>
    <GantryAngle>150</GantryAngle>
    <Matrix>
         128.297939088471   -18.2358713714616     75.545296484788                 300
        -20.0264670169583   -148.658766812656   -1.87394465207013                 -50
        0.498782025129912 -0.0697564737441253  -0.863915809427104                -100
    </Matrix>
  </Projection>
  <Projection>
    <GantryAngle>220</GantryAngle>
    <Matrix>
         114.869837157266   -18.2358713714616   -94.7226134921687                 300
        -8.61038708075837   -148.658766812656    18.1777964577627                 -50
       -0.641221811375735 -0.0697564737441253  -0.764178397356799                -100
    </Matrix>
  </Projection>
</RTKThreeDCircularGeometry>
