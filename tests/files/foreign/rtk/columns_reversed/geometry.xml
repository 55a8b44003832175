<?xml version="1.0"?>
<!DOCTYPE RTKGEOMETRY>
<RTKThreeDCircularGeometry version="3">
    <SourceToIsocenterDistance>100</SourceToIsocenterDistance>
    <SourceToDetectorDistance>150</SourceToDetectorDistance>
    <ProjectionOffsetX>2</ProjectionOffsetX>
  <Projection>
    <GantryAngle>10</GantryAngle>
    <Matrix>
        -148.068459307165                   0    24.0776111440151                 200
                        0                -150                   0                   0
         0.17364817766693                   0   0.984807753012208                -100
    </Matrix>
  </Projection>
  <Projection>
    <GantryAngle>80</GantryAngle>
    <Matrix>
         -28.016842156064                   0    147.373866596497                 200
                        0                -150                   0                   0
        0.984807753012208                   0    0.17364817766693                -100
    </Matrix>
  </Projection>
  <Projection>
    <GantryAngle>150</GantryAngle>
    <Matrix>
         128.903810567666                   0    76.7320508075689                 200
                        0                -150                   0                   0
                      0.5                   0  -0.866025403784439                -100
    </Matrix>
  </Projection>
  <Projection>
    <GantryAngle>220</GantryAngle>
    <Matrix>
          116.19224168722                   0   -94.8860525667429                 200
                        0                -150                   0                   0
       -0.642787609686539                   0  -0.766044443118978                -100
    </Matrix>
  </Projection>
</RTKThreeDCircularGeometry>
