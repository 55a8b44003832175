<?xml version="1.0"?>
<!DOCTYPE RTKGEOMETRY>
<RTKThreeDCircularGeometry version="3">
    <SourceToIsocenterDistance>100</SourceToIsocenterDistance>
    <OutOfPlaneAngle>10</OutOfPlaneAngle>
  <Projection>
    <GantryAngle>10</GantryAngle>
    <Matrix>
        0.984807753012208                   0   -0.17364817766693                   0
       0.0301536896070458   0.984807753012208   0.171010071662834                   0
                        0                   0                   0                   1
    </Matrix>
  </Projection>
  <Projection>
    <GantryAngle>80</GantryAngle>
    <Matrix>
         0.17364817766693                   0  -0.984807753012208                   0
        0.171010071662834   0.984807753012208  0.0301536896070458                   0
                        0                   0                   0                   1
    </Matrix>
  </Projection>
  <Projection>
    <GantryAngle>150</GantryAngle>
    <Matrix>
       -0.866025403784439                   0                -0.5                   0
       0.0868240888334652   0.984807753012208  -0.150383733180435                   0
                        0                   0                   0                   1
    </Matrix>
  </Projection>
  <Projection>
    <GantryAngle>220</GantryAngle>
    <Matrix>
       -0.766044443118978                   0   0.642787609686539                   0
        -0.11161889704895   0.984807753012208  -0.133022221559489                   0
                        0                   0                   0                   1
    </Matrix>
  </Projection>
</RTKThreeDCircularGeometry>
