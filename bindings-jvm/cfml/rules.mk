CFML := bindings-jvm/cfml
CFML_OUT := target/cfml
CFML_ZIP := $(CFML_OUT)/libbreaker-cfml-$(VERSION).zip
LUCEE := 6.2.9.4
LUCEE_PREVIOUS := 5.4.8.2

.PHONY: build-cfml lint-cfml test-cfml package-cfml soak-cfml
lint: lint-cfml
test: test-cfml
packages: package-cfml
soak: soak-cfml

build-cfml: build-jvm
	rm -rf $(CFML_OUT)/archive && mkdir -p $(CFML_OUT)/archive
	cp -r $(CFML)/lib LICENSE* $(CFML_OUT)/archive
	scripts/copy-manual docs/cfml.md $(CFML_OUT)/archive
	cp $(JVM_JAR) $(CFML_OUT)/archive/lib/state/jvm/libbreaker.jar
	rm -rf $(CFML_OUT)/bridge
	javac --release 11 -Xlint:all -Werror -cp $(JVM_JAR) -d $(CFML_OUT)/bridge $(CFML)/java/libbreaker/*.java
	jar --update --file $(CFML_OUT)/archive/lib/state/jvm/libbreaker.jar -C $(CFML_OUT)/bridge .
	jar --create --no-manifest --file $(CFML_ZIP) -C $(CFML_OUT)/archive .

package-cfml: build-cfml
	mkdir -p $(PACKAGES) && cp $(CFML_ZIP) $(PACKAGES)

$(CFML_OUT)/lucee-%: $(CFML)/tests/pom.xml | need-jdk need-mvn
	rm -rf $@
	$(jvm_plain_mvn) --file $< -Dlucee=$* -DoutputDirectory=$(abspath $@) \
	  org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies

lint-cfml: $(CFML_OUT)/lucee-$(LUCEE)
	javac -Xlint:all,-path -Werror -cp '$</*' -d $(CFML_OUT)/classes $(CFML)/tests/Server.java
	$(CFML)/list-api | diff -u $(CFML)/api.txt -

# $(call lucee,JAVA,VERSION,MORE_PAGES) runs the tests and the manual's examples on the unpacked archive, outside the checkout.
# With an empty hosts file no name resolves, so Lucee cannot go looking for updates.
lucee = site=$$(mktemp -d); trap 'rm -rf $$site' EXIT; \
	cp -r $(CFML)/tests/www $$site/www; cp tests/scenarios/{presets,order,calls,injection}.json $$site/www/tests; \
	(cd $$site/www && jar --extract --file $(abspath $(CFML_ZIP))); \
	scripts/doc-examples cfml cfm $$site/www docs/cfml.md >/dev/null; \
	$1 -Djdk.net.hosts.file=/dev/null -Dlucee.extensions.install=false -Dlucee.controller.disabled=true \
	  -Djava.util.logging.SimpleFormatter.format='%4$$s: %5$$s%n' -cp '$(CFML_OUT)/lucee-$2/*' $(CFML)/tests/Server.java \
	  $$site/server $$site/www tests/run.cfm tests/requests.cfm\?step={make,abort,use} $3 $$(cd $$site/www && echo *.cfm)

test-cfml: build-cfml $(CFML_OUT)/lucee-$(LUCEE) | need-redis-server
	$(call lucee,java,$(LUCEE))

soak-cfml: build-cfml $(CFML_OUT)/lucee-$(LUCEE) $(CFML_OUT)/lucee-$(LUCEE_PREVIOUS) | need-redis-server need-jdk11
	$(call lucee,$(jvm_java11),$(LUCEE_PREVIOUS))
	$(call lucee,java,$(LUCEE),tests/soak.cfm)
