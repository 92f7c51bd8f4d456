JVM_JAR := bindings-jvm/target/libbreaker-all.jar
jvm := bindings-jvm/target
jvm_native := $(jvm)/native/$(PLATFORM)/libbreaker.$(SHARED_SUFFIX)
# The tests delete our artifacts from the local repository, so it must not be the user's.
jvm_downloads := $(tools)/maven
# These runs are too short for the optimizing compiler to pay.
jvm_plain_mvn := env JAVA_HOME=$(found)/jdk MAVEN_OPTS='$(MAVEN_OPTS) -XX:TieredStopAtLevel=1' mvn --batch-mode --quiet -Dmaven.repo.local=$(jvm_downloads)
jvm_mvn := $(patsubst JAVA_HOME=%,JAVA_HOME=$(JDK22),$(jvm_plain_mvn)) -Drevision=$(VERSION)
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
jvm_folders := bindings-jvm bindings-jvm/micrometer bindings-jvm/spring
# Of the folder in the shell's variable of that name.
jvm_api = find $$folder/target/classes/libbreaker -name '*.class' | LC_ALL=C sort | xargs $(JDK22)/bin/javap -protected | \
  awk '/^public/, /^}/' | sed -E 's/(java\.[a-z.]+|libbreaker[a-z.]*)\.([A-Z])/\2/g'

.PHONY: build-jvm install-jvm api-jvm lint-jvm test-jvm test-spring package-jvm bench-jvm soak-jvm soak-spring soak-gradle
lint: lint-jvm
test: test-jvm test-spring
packages: package-jvm
bench: bench-jvm
soak: soak-jvm soak-spring soak-gradle

build-jvm: $(JVM_JAR)

$(jvm_native): build-c
	cmp -s $(C_LIB) $@ || { mkdir -p $(@D) && cp $(C_LIB) $@; }

$(JVM_JAR): $(jvm_native) bindings-jvm/pom.xml bindings-jvm/parent/pom.xml $(shell find bindings-jvm/src -name '*.java') | need-jdk need-jdk22 need-mvn
	rm -f $(jvm)/libbreaker-*.jar
	$(jvm_mvn) --file bindings-jvm package

$(jvm_repository): $(JVM_JAR) $(shell find bindings-jvm/{micrometer,spring} -name target -prune -o -type f -not -name api.txt -print)
	rm -rf $@ $@.new bindings-jvm/{micrometer,spring}/target
	$(jvm_mvn) $(jvm_artifacts) deploy -Dmaven.install.skip -DaltDeploymentRepository=folder::file://$(abspath $@.new)
	mv $@.new $@

install-jvm: $(JVM_JAR)
	$(filter-out -Dmaven.repo.local=%,$(jvm_mvn)) $(jvm_artifacts) install

api-jvm: $(jvm_repository)
	for folder in $(jvm_folders); do $(jvm_api) > $$folder/api.txt; done

# Building is the linting: javac runs with -Xlint:all -Werror.
lint-jvm: $(jvm_repository) $(jvm)/bench/compiled
	for folder in $(jvm_folders); do $(jvm_api) | diff $$folder/api.txt - || \
	  { echo 'The Java API changed. If that is meant, run make api-jvm.' >&2; exit 1; }; done

test-jvm: package-jvm
	java -Dlibbreaker.backend=jna $(jvm_junit)
	$(jvm_java22) $(jvm_junit)
	tests/install/jar $(PACKAGES)/libbreaker-$(VERSION).jar java $(JDK22)/bin/java

# $(call jvm_install,SCRIPT) runs a project of the manual's on the packaged repository, with no earlier copy of ours to fall back on.
jvm_install = rm -rf $(jvm_downloads)/libbreaker && tests/install/$1 $(VERSION)

test-spring: package-jvm
	java $(call jvm_module_junit,micrometer)
	$(jvm_java22) $(call jvm_module_junit,spring)
	$(call jvm_install,maven) $(jvm_plain_mvn)
	$(call jvm_install,spring/run) $(jvm_plain_mvn) -Dboot=4.2.0

soak-spring: package-jvm
	$(call jvm_install,spring/run) $(jvm_plain_mvn) -Dboot=3.5.16

soak-gradle: package-jvm | need-gradle
	tests/install/gradle $(VERSION) $(found)/gradle --gradle-user-home $(tools)/gradle

package-jvm: $(JVM_JAR) $(jvm_repository)
	mkdir -p $(PACKAGES) && cp $< $(PACKAGES)/libbreaker-$(VERSION).jar
	rm -rf $(PACKAGES)/maven && cp -R $(jvm_repository) $(PACKAGES)/maven

$(jvm)/bench/compiled: $(wildcard bench/jvm/*.*) $(JVM_JAR)
	$(jvm_mvn) --file bench/jvm org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
	  -DoutputDirectory=$(CURDIR)/$(@D)
	rm -rf $(@D)/{bench,META-INF}
	$(JDK22)/bin/javac --release 17 -proc:full -Xlint:all,-processing,-classfile -Werror -cp '$(JVM_JAR):$(@D)/*' -d $(@D) bench/jvm/*.java
	touch $@

jvm_fixed_heap := -XX:+UseSerialGC -Xms256m -Xmx256m -XX:+AlwaysPreTouch
jvm_bench := $(jvm_fixed_heap) -cp '$(JVM_JAR):$(jvm)/bench:$(jvm)/bench/*' bench.Main
bench-jvm: $(jvm)/bench/compiled
	mkdir -p target/bench
	java $(jvm_bench) > target/bench/jvm17.json
	$(jvm_java22) $(jvm_bench) > target/bench/jvm.json

jvm_java11 := $(found)/jdk11/bin/java
soak-jvm: $(JVM_JAR) | need-jdk11
	$(jvm_java11) $(jvm_junit)
	$(jvm_java11) $(jvm_fixed_heap) -cp '$(jvm_path)' libbreaker.test.Soak 10000000
	$(jvm_java22) $(jvm_fixed_heap) -cp '$(jvm_path)' libbreaker.test.Soak 10000000

-include bindings-jvm/cfml/rules.mk
