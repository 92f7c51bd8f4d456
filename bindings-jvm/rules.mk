JVM_JAR := bindings-jvm/target/libbreaker-all.jar
jvm := bindings-jvm/target
jvm_native := $(jvm)/native/$(shell uname -sm | tr 'A-Z ' 'a-z-' | sed s/arm64/aarch64/)/libbreaker.so
jvm_user_mvn := JAVA_HOME=$(JDK22) mvn --batch-mode --quiet -Drevision=$(VERSION)
# The tests delete our artifacts from the local repository, so it must not be the user's.
jvm_downloads := $(tools)/maven
jvm_mvn := $(jvm_user_mvn) -Dmaven.repo.local=$(jvm_downloads)
jvm_artifacts := --file bindings-jvm/parent --projects '!:libbreaker-parent' -Dshade.skip
jvm_repository := $(jvm)/maven
jvm_java22 := $(JDK22)/bin/java --enable-native-access=ALL-UNNAMED
jvm_path := $(JVM_JAR):$(jvm)/test-classes:$(jvm)/dependency/*
jvm_launcher := org.junit.platform.console.ConsoleLauncher execute \
  --fail-if-no-tests --disable-banner --details=summary --config junit.jupiter.execution.timeout.default=2m
jvm_junit := -cp '$(jvm_path)' $(jvm_launcher) --select-package libbreaker.test
# $(call jvm_module_junit,FOLDER)
jvm_module_junit = -cp 'bindings-jvm/$1/target/classes:bindings-jvm/$1/target/test-classes:bindings-jvm/$1/target/dependency/*' \
  $(jvm_launcher) --select-package libbreaker.$1
jvm_api = (cd $(jvm)/classes && $(JDK22)/bin/javap -protected libbreaker/*.class) | \
  awk '/^public/, /^}/' | sed -E 's/(java\.[a-z.]+|libbreaker)\.([A-Z])/\2/g'

.PHONY: build-jvm install-jvm api-jvm lint-jvm test-jvm test-spring dist-jvm bench-jvm soak-jvm
lint: lint-jvm
test: test-jvm
dist: dist-jvm
bench: bench-jvm
soak: soak-jvm

build-jvm: $(JVM_JAR)

$(jvm_native): build-c
	cmp -s $(C_LIB) $@ || { mkdir -p $(@D) && cp $(C_LIB) $@; }

$(JVM_JAR): $(jvm_native) bindings-jvm/pom.xml bindings-jvm/parent/pom.xml $(shell find bindings-jvm/src -name '*.java') | $(JDK22)
	rm -f $(jvm)/libbreaker-*.jar
	$(jvm_mvn) --file bindings-jvm package

$(jvm_repository): $(JVM_JAR) $(shell find bindings-jvm/{micrometer,spring} -name target -prune -o -type f -not -name api.txt -print)
	rm -rf $@ $@.new bindings-jvm/{micrometer,spring}/target
	$(jvm_mvn) $(jvm_artifacts) deploy -Dmaven.install.skip -DaltDeploymentRepository=folder::file://$(abspath $@.new)
	mv $@.new $@

install-jvm: $(JVM_JAR)
	$(jvm_user_mvn) $(jvm_artifacts) install

api-jvm: $(JVM_JAR)
	$(jvm_api) > bindings-jvm/api.txt

# Building is the linting: javac runs with -Xlint:all -Werror.
lint-jvm: $(JVM_JAR) $(jvm)/bench/compiled
	$(jvm_api) | diff bindings-jvm/api.txt - || { echo 'The Java API changed. If that is meant, run make api-jvm.' >&2; exit 1; }

test-jvm: dist-jvm
	java -Dlibbreaker.backend=jna $(jvm_junit)
	$(jvm_java22) $(jvm_junit)
	tests/install/jar dist/libbreaker-$(VERSION).jar java $(JDK22)/bin/java

test-spring: $(jvm_repository)
	$(jvm_java22) $(call jvm_module_junit,spring)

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
