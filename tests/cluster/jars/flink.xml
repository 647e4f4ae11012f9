<!-- Beam's Flink runner, which holds the job server. Its version must match the Python SDK's. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>heavyhitters</groupId>
  <artifactId>flink</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.beam</groupId>
      <artifactId>beam-runners-flink-2.1</artifactId>
      <version>2.77.0</version>
    </dependency>
  </dependencies>
</project>
