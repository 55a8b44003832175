<?xml version="1.0"?>
<!DOCTYPE RTKGEOMETRY>
<RTKThreeDCircularGeometry version="3">
    <SourceToIsocenterDistance>100</SourceToIsocenterDistance>
    <SourceToDetectorDistance>150</SourceToDetectorDistance>
  <Projection>
    <GantryAngle>10</GantryAngle>
    <Matrix>
        -147.721162951831                   0    26.0472266500396                   0
                        0                -150                   0                   0
         0.17364817766693                   0   0.984807753012208                -100
    </Matrix>
  </Projection>
  <Projection>
    <GantryAngle>80</GantryAngle>
    <Matrix>
        -26.0472266500396                   0    147.721162951831                   0
                        0                -150                   0                   0
        0.984807753012208                   0    0.17364817766693                -100
    </Matrix>
  </Projection>
  <Projection>
    <GantryAngle>150</GantryAngle>
    <Matrix>
         129.903810567666                   0                  75                   0
                        0                -150                   0                   0
                      0.5                   0  -0.866025403784439                -100
    </Matrix>
  </Projection>
  <Projection>
    <GantryAngle>220</GantryAngle>
    <Matrix>
         114.906666467847                   0   -96.4181414529809                   0
                        0                -150                   0                   0
       -0.642787609686539                   0  -0.766044443118978                -100
    </Matrix>
  </Projection>
</RTKThreeDCircularGeometry>
