<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds the Java API and the Doris plugin around a built liblaketail.so. `make jars` runs it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>laketail</groupId>
  <artifactId>laketail</artifactId>
  <version>0.1.0</version>
  <description>Reads an Apache Fluss table as its Paimon lake plus its log tail, merged by key, as Arrow</description>
  <licenses><license><name>Apache-2.0</name></license></licenses>

  <properties>
    <!-- A BE loads a plugin only if the major version is its own. -->
    <doris.api.version>3.0</doris.api.version>
    <arrow.version>19.0.0</arrow.version>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <cargo.output>${project.basedir}/../../target/release</cargo.output>
    <jars.output>${project.basedir}/../../target/java</jars.output>
  </properties>

  <dependencies>
    <dependency><groupId>org.apache.arrow</groupId><artifactId>arrow-c-data</artifactId><version>${arrow.version}</version></dependency>
    <dependency><groupId>org.apache.arrow</groupId><artifactId>arrow-vector</artifactId><version>${arrow.version}</version></dependency>
    <dependency><groupId>org.apache.arrow</groupId><artifactId>arrow-memory-core</artifactId><version>${arrow.version}</version></dependency>
    <!-- Arrow needs an allocator, and which one is the application's choice. -->
    <dependency>
      <groupId>org.apache.arrow</groupId><artifactId>arrow-memory-unsafe</artifactId><version>${arrow.version}</version>
      <scope>runtime</scope><optional>true</optional>
    </dependency>
  </dependencies>

  <build>
    <directory>${jars.output}/build</directory>
    <finalName>laketail</finalName>
    <resources>
      <resource><directory>src/main/resources</directory></resource>
      <resource>
        <directory>${cargo.output}</directory>
        <includes><include>liblaketail.so</include></includes>
        <targetPath>laketail/internal/linux-${os.arch}</targetPath>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
        <configuration>
          <failOnWarning>true</failOnWarning>
          <proc>none</proc>
          <!-- Doris's classes are read from their stand-ins, and no class file is written for them. -->
          <implicit>none</implicit>
          <compilerArgs>
            <arg>-sourcepath</arg><arg>${project.basedir}/stand-ins</arg>
            <!-- Arrow's jars name annotations that they do not bring. -->
            <arg>-Xlint:all,-classfile</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
        <executions>
          <execution>
            <id>library-beside-the-plugin</id>
            <phase>package</phase>
            <goals><goal>copy-resources</goal></goals>
            <configuration>
              <outputDirectory>${jars.output}/fluss</outputDirectory>
              <resources>
                <resource><directory>${cargo.output}</directory><includes><include>liblaketail.so</include></includes></resource>
              </resources>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.2</version>
        <executions>
          <!-- The tests are in tests/suite, where the cluster is. -->
          <execution><id>default-test</id><phase>none</phase></execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.4.2</version>
        <configuration>
          <archive><manifest><addDefaultImplementationEntries>true</addDefaultImplementationEntries></manifest></archive>
        </configuration>
        <executions>
          <execution>
            <id>default-jar</id>
            <configuration>
              <outputDirectory>${jars.output}</outputDirectory>
              <includes><include>laketail/*.class</include><include>laketail/internal/**</include></includes>
            </configuration>
          </execution>
          <execution>
            <id>doris-plugin</id>
            <goals><goal>jar</goal></goals>
            <configuration>
              <classifier>doris-plugin</classifier>
              <outputDirectory>${jars.output}/fluss</outputDirectory>
              <!-- A change of the manifest alone would go unnoticed. -->
              <forceCreation>true</forceCreation>
              <includes>
                <include>laketail/doris/**</include>
                <include>laketail/internal/*.class</include>
                <include>laketail/LaketailException*</include>
                <include>META-INF/services/**</include>
              </includes>
              <archive>
                <addMavenDescriptor>false</addMavenDescriptor>
                <manifestEntries>
                  <Doris-Jni-Plugin-Api-Version>${doris.api.version}</Doris-Jni-Plugin-Api-Version>
                </manifestEntries>
              </archive>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.6.1</version>
        <executions>
          <execution>
            <phase>package</phase>
            <goals><goal>copy-dependencies</goal></goals>
            <configuration>
              <outputDirectory>${jars.output}/lib</outputDirectory>
              <!-- So that a new version takes the place of the old. -->
              <stripVersion>true</stripVersion>
              <overWriteReleases>true</overWriteReleases>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
