<?xml version="1.0" encoding="UTF-8"?>
<!-- The server that the CFML tests run on. Nothing is built from this file. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>libbreaker</groupId>
  <artifactId>cfml-test-server</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <tomcat>9.0.108</tomcat>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.lucee</groupId>
      <artifactId>lucee</artifactId>
      <version>${lucee}</version>
      <exclusions>
        <!-- Lucee's jar holds its own dependencies. -->
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.apache.tomcat.embed</groupId>
      <artifactId>tomcat-embed-core</artifactId>
      <version>${tomcat}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.tomcat</groupId>
      <artifactId>tomcat-jsp-api</artifactId>
      <version>${tomcat}</version>
    </dependency>
  </dependencies>
</project>
