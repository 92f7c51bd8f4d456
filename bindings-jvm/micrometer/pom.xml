<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>libbreaker</groupId>
    <artifactId>libbreaker-parent</artifactId>
    <version>${revision}</version>
    <relativePath>../parent</relativePath>
  </parent>
  <artifactId>libbreaker-micrometer</artifactId>
  <name>libbreaker-micrometer</name>
  <description>The metrics of libbreaker's registry, as Micrometer meters</description>

  <properties>
    <module>libbreaker.micrometer</module>
    <micrometer>1.18.0</micrometer>
  </properties>

  <dependencies>
    <dependency>
      <groupId>libbreaker</groupId>
      <artifactId>libbreaker</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>io.micrometer</groupId>
      <artifactId>micrometer-core</artifactId>
      <version>${micrometer}</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>io.micrometer</groupId>
      <artifactId>micrometer-registry-prometheus</artifactId>
      <version>${micrometer}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
