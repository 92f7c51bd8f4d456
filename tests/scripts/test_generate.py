"""scripts/generate, on a copy of the schema."""

from checkout import CheckoutTest
from generator import generated

BUILDER = "bindings-jvm/src/main/java/libbreaker/BreakerBuilder.java"
OPTION = 'nap_for = { kind = "duration", default = "2s", doc = "Rests beside `open_for`." }'


class GenerateTest(CheckoutTest):
    def setUp(self):
        regions = [file.path for file in generated() if file.region]
        self.copy("schema", "docs/options.md", "bindings-c/breaker.h", *regions)
        self.run_script("generate")
        self.run_script("generate", "--check")

    def test_a_new_option_reaches_every_host_and_needs_its_row_in_the_manual(self):
        self.edit("schema/options.toml", "\n[options]\n", f"\n[options]\n{OPTION}\n")
        self.assertIn("core/src/options/table.rs is out of date", self.run_script("generate", "--check", fails=True))
        self.run_script("generate")
        for path, expected in [
            ("core/src/options/table.rs", 'NapFor "nap_for" Kind::Duration, 2 * SECOND, false;'),
            ("runtime/src/setters.rs", "pub fn nap_for(self, value: Duration)"),
            ("bindings-node/src/settings.ts", "/** Rests beside `openFor`. */\n  napFor: Duration;"),
            ("bindings-python/python/libbreaker/_generated.py", "nap_for: Duration | None"),
            (BUILDER, "/** Rests beside {@code openFor}. */\n    public BreakerBuilder napFor(Duration time)"),
        ]:
            self.assertIn(expected, self.read(path))
        self.assertEqual(
            self.run_script("generate", "--check", fails=True), "docs/options.md has no row for `nap_for`.\n"
        )
        self.edit("docs/options.md", "| `seed` |", "| `nap_for` | 2s | rests |\n| `seed` |")
        self.run_script("generate", "--check")

    def test_java_follows_the_c_header(self):
        header, java = "bindings-c/breaker.h", "bindings-jvm/src/main/java/libbreaker"
        self.edit(header, "  bool quiet;", "  bool quiet;\n  uint32_t naps[2];\n  double nap_ms;")
        self.edit(header, "breaker_background_mute(void)", "breaker_background_mute(const char *why, uint64_t *out)")
        self.assertIn("Layout.java is out of date", self.run_script("generate", "--check", fails=True))
        self.run_script("generate")
        for expected in ["LOG_ENTRY_NAPS = 52;", "LOG_ENTRY_NAP_MS = 64;", "SIZE_OF_LOG_ENTRY = 72;"]:
            self.assertIn(expected, self.read(f"{java}/Layout.java"))
        for name in ["Abi", "JnaFunctions"]:
            self.assertIn("void breaker_background_mute(byte[] why, long[] out);", self.read(f"{java}/{name}.java"))

    def test_the_check_finds_an_edit_by_hand_and_leaves_it(self):
        self.edit("core/src/words.rs", '"half_open"', '"ajar"')
        self.assertIn("core/src/words.rs is out of date", self.run_script("generate", "--check", fails=True))
        self.assertIn("ajar", self.read("core/src/words.rs"))

    def test_only_the_marked_part_of_a_file_is_rewritten(self):
        self.edit(BUILDER, "public Breaker build()", "public Breaker make()")
        expected = self.read(BUILDER)
        self.edit(BUILDER, "failingFor(", "flailingFor(")
        self.run_script("generate")
        self.assertEqual(self.read(BUILDER), expected)

    def test_a_lost_mark_is_named(self):
        self.edit(BUILDER, "// End of the generated part.", "")
        self.assertIn("// End of the generated part.", self.run_script("generate", fails=True))

    def test_a_default_that_cannot_be_read_is_named(self):
        self.edit("schema/options.toml", '"100ms"', '"soon"')
        self.assertIn("'soon'", self.run_script("generate", fails=True))
