JVM_JAR := bindings-jvm/target/libbreaker-all.jar
jvm := bindings-jvm/target
jvm_native := $(jvm)/native/$(shell uname -sm | tr 'A-Z ' 'a-z-' | sed s/arm64/aarch64/)/libbreaker.so
jvm_mvn := JAVA_HOME=$(JDK22) mvn --batch-mode --quiet -Drevision=$(VERSION)
jvm_java22 := $(JDK22)/bin/java --enable-native-access=ALL-UNNAMED
jvm_path := $(JVM_JAR):$(jvm)/test-classes:$(jvm)/dependency/*
jvm_junit := -cp '$(jvm_path)' org.junit.platform.console.ConsoleLauncher execute --select-package libbreaker.test \
  --fail-if-no-tests --disable-banner --details=summary --config junit.jupiter.execution.timeout.default=2m
jvm_api = (cd $(jvm)/classes && $(JDK22)/bin/javap -protected libbreaker/*.class) | \
  awk '/^public/, /^}/' | sed -E 's/(java\.[a-z.]+|libbreaker)\.([A-Z])/\2/g'

.PHONY: build-jvm install-jvm api-jvm lint-jvm test-jvm dist-jvm bench-jvm soak-jvm
lint: lint-jvm
test: test-jvm
dist: dist-jvm
bench: bench-jvm
soak: soak-jvm

build-jvm: $(JVM_JAR)

$(jvm_native): build-c
	cmp -s $(C_LIB) $@ || { mkdir -p $(@D) && cp $(C_LIB) $@; }

$(JVM_JAR): $(jvm_native) bindings-jvm/pom.xml $(shell find bindings-jvm/src -name '*.java') | $(JDK22)
	rm -f $(jvm)/libbreaker-*.jar
	$(jvm_mvn) --file bindings-jvm package

# Puts the jar that depends on JNA into the local Maven repository.
install-jvm: $(JVM_JAR)
	sed 's/$${revision}/$(VERSION)/' bindings-jvm/pom.xml > $(jvm)/installed.pom
	$(jvm_mvn) org.apache.maven.plugins:maven-install-plugin:3.1.4:install-file \
	  -Dfile=$(jvm)/libbreaker-$(VERSION).jar -DpomFile=$(jvm)/installed.pom

api-jvm: $(JVM_JAR)
	$(jvm_api) > bindings-jvm/api.txt

# Building is the linting: javac runs with -Xlint:all -Werror.
lint-jvm: $(JVM_JAR) $(jvm)/bench/compiled
	$(jvm_api) | diff bindings-jvm/api.txt - || { echo 'The Java API changed. If that is meant, run make api-jvm.' >&2; exit 1; }

test-jvm: dist-jvm
	java -Dlibbreaker.backend=jna $(jvm_junit)
	$(jvm_java22) $(jvm_junit)
	tests/install/jar dist/libbreaker-$(VERSION).jar java $(JDK22)/bin/java

dist-jvm: $(JVM_JAR)
	mkdir -p dist && cp $< dist/libbreaker-$(VERSION).jar

$(jvm)/bench/compiled: $(wildcard bench/jvm/*.*) $(JVM_JAR)
	$(jvm_mvn) --file bench/jvm org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
	  -DoutputDirectory=$(CURDIR)/$(@D)
	rm -rf $(@D)/{bench,META-INF}
	$(JDK22)/bin/javac -proc:full -Xlint:all,-processing,-classfile -Werror -cp '$(JVM_JAR):$(@D)/*' -d $(@D) bench/jvm/*.java
	touch $@

jvm_fixed_heap := -XX:+UseSerialGC -Xms256m -Xmx256m -XX:+AlwaysPreTouch
bench-jvm: $(jvm)/bench/compiled
	mkdir -p target/bench
	$(jvm_java22) $(jvm_fixed_heap) -cp '$(JVM_JAR):$(<D):$(<D)/*' bench.Main > target/bench/jvm.json

jvm_java11 := $(tools)/java11/bin/java
$(jvm_java11):
	$(call conda,java11,openjdk=11)

soak-jvm: $(JVM_JAR) | $(jvm_java11)
	$(jvm_java11) $(jvm_junit)
	$(jvm_java11) $(jvm_fixed_heap) -cp '$(jvm_path)' libbreaker.test.Soak 10000000
	$(jvm_java22) $(jvm_fixed_heap) -cp '$(jvm_path)' libbreaker.test.Soak 10000000

-include bindings-jvm/cfml/rules.mk
