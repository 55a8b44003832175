<?xml version="1.0"?>
<!DOCTYPE RTKGEOMETRY>
<RTKThreeDCircularGeometry version="3">
    <SourceToIsocenterDistance>100</SourceToIsocenterDistance>
    <SourceOffsetX>3</SourceOffsetX>
    <SourceOffsetY>1</SourceOffsetY>
    <ProjectionOffsetX>2</ProjectionOffsetX>
    <ProjectionOffsetY>-1</ProjectionOffsetY>
    <InPlaneAngle>7</InPlaneAngle>
  <Projection>
    <GantryAngle>10</GantryAngle>
    <Matrix>
        0.977467145358805   0.121869343405147   -0.17235383048284                  -2
       -0.120017874239896   0.992546151641322  0.0211623893957692                   1
                        0                   0                   0                   1
    </Matrix>
  </Projection>
  <Projection>
    <GantryAngle>80</GantryAngle>
    <Matrix>
         0.17235383048284   0.121869343405147  -0.977467145358805                  -2
      -0.0211623893957692   0.992546151641322   0.120017874239896                   1
                        0                   0                   0                   1
    </Matrix>
  </Projection>
  <Projection>
    <GantryAngle>150</GantryAngle>
    <Matrix>
       -0.859570181749867   0.121869343405147  -0.496273075820661                  -2
        0.105541947331387   0.992546151641322  0.0609346717025737                   1
                        0                   0                   0                   1
    </Matrix>
  </Projection>
  <Projection>
    <GantryAngle>220</GantryAngle>
    <Matrix>
       -0.760334464003961   0.121869343405147   0.637996368317099                  -2
       0.0933573333020717   0.992546151641322 -0.0783361039414628                   1
                        0                   0                   0                   1
    </Matrix>
  </Projection>
</RTKThreeDCircularGeometry>
