<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>libbreaker</groupId>
    <artifactId>libbreaker-parent</artifactId>
    <version>${revision}</version>
    <relativePath>parent</relativePath>
  </parent>
  <artifactId>libbreaker</artifactId>
  <name>libbreaker</name>
  <description>A circuit breaker with timeouts, retries, a bulkhead and a rate limit</description>

  <properties>
    <module>libbreaker</module>
    <checkout>${project.basedir}/..</checkout>
    <shade.skip>false</shade.skip>
  </properties>

  <dependencies>
    <dependency>
      <groupId>net.java.dev.jna</groupId>
      <artifactId>jna</artifactId>
      <version>5.18.1</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <executions>
          <execution>
            <id>java22</id>
            <goals><goal>compile</goal></goals>
            <configuration>
              <release>22</release>
              <compileSourceRoots>${project.basedir}/src/main/java22</compileSourceRoots>
              <multiReleaseOutput>true</multiReleaseOutput>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <configuration>
          <archive><manifestEntries><Multi-Release>true</Multi-Release></manifestEntries></archive>
        </configuration>
      </plugin>
      <!-- A second jar with JNA inside, for those who have no dependency manager. -->
      <plugin>
        <artifactId>maven-shade-plugin</artifactId>
        <version>3.6.0</version>
        <executions>
          <execution>
            <goals><goal>shade</goal></goals>
            <configuration>
              <skip>${shade.skip}</skip>
              <createDependencyReducedPom>false</createDependencyReducedPom>
              <outputFile>target/libbreaker-all.jar</outputFile>
              <filters>
                <filter>
                  <artifact>net.java.dev.jna:jna</artifact>
                  <excludes><exclude>META-INF/MANIFEST.MF</exclude></excludes>
                </filter>
              </filters>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <configuration><excludeArtifactIds>jna</excludeArtifactIds></configuration>
      </plugin>
    </plugins>
  </build>
</project>
