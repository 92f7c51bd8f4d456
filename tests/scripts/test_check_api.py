"""scripts/check-api, on edited samples of each listing."""

import unittest

from checkout import ROOT, CheckoutTest
from listings import LISTINGS, compare

# A listing, then edits: a text and what replaces it.
BREAKS = [
    ("c", ("#define BREAKER_VERSION_MINOR 1\n", "")),
    ("core", ("    pub fn kind(&self) -> EventKind\n", "")),
    ("core", ("timed_out: bool, }", "}")),
    ("core", ("pub struct Heard(pub u16)", "pub struct Heard(pub u32)")),
    ("core", ("registry/trait.Member\n    pub trait Member", "registry/trait.Handle\n    pub trait Handle")),
    ("rust", ("Closed, Open, HalfOpen,", "Closed, Open,")),
    ("rust", ("    impl Send for Breaker\n", "")),
    ("rust", ("pub queued: u64", "pub queued: u32")),
    ("rust", ("fn log_opened(&self) { ... }", "fn log_opened(&self);")),
    (
        "rust",
        ("    pub fn reset(&self)\n", ""),
        ("    impl Registry\n", "    impl Registry\n    pub fn reset(&self)\n"),
    ),
    ("typescript", (' | "half_open"', "")),
    ("typescript", ("    timeouts: number;\n", "")),
    ("typescript", ("    timeouts: number;", "    timeouts: number | null;")),
    ("typescript", ("        dryRun: boolean;\n", "")),
    ("typescript", ('export { engine } from "./engine.js";\n', "")),
    ("typescript", ("export { ManualClock }", "export type { ManualClock }")),
    ("typescript", ("TimeoutError extends BreakerError", "TimeoutError extends Error")),
    (
        "typescript",
        ("    reload(): void;\n", ""),
        ("    now(): number;\n", "    now(): number;\n    reload(): void;\n"),
    ),
    ("python", ("libbreaker.Breaker.reset(self)", "libbreaker.Registry.reset(self)")),
    ("python", ("on(self, kind, listener)", "on(self, listener, kind)")),
    ("python", ("reset(self)", "reset(self, why)")),
    ("python", ("trip(self, duration=None)", "trip(self, *, duration=None)")),
    ("python", (" dry_run=None,", "")),
    ("python", ("BreakerError, ValueError", "BreakerError")),
    ("c", ("#define BREAKER_REASON_SHED 5", "#define BREAKER_REASON_SHED 7")),
    ("c", ("#define BREAKER_NONE -1.0\n", "")),
    ("c", ("  uint64_t in_flight;\n  uint64_t queued;\n", "  uint64_t queued;\n  uint64_t in_flight;\n")),
    ("c", ("  uint64_t successes;\n", "  uint64_t hedges;\n  uint64_t successes;\n")),
    ("c", ("} breaker_permit_t;", "  uint64_t more;\n} breaker_permit_t;")),
    ("c", ("typedef int32_t breaker_mode_t", "typedef int64_t breaker_mode_t")),
    ("c", ("void breaker_free(breaker_t *breaker);\n", "")),
    ("c", ("double duration_ms)", "float duration_ms)")),
    ("java", ("  public static final Mode DRY_RUN;\n", "")),
    ("java", ("implements Executor,AutoCloseable", "implements Executor")),
    ("java", ("public class RejectedException", "public final class RejectedException")),
    (
        "java",
        ("  public void trip();\n", ""),
        ("  public Breaker build();\n", "  public void trip();\n  public Breaker build();\n"),
    ),
    ("cfml", ("  boolean function isOpened()\n", "")),
    ("cfml", ("any fallback )", "required any fallback )")),
    ("cfml", ("lib.ManualClock\n", "")),
]

ALLOWED = [
    ("c", ("BREAKER_VERSION_MINOR 1", "BREAKER_VERSION_MINOR 2")),
    ("core", ("timed_out: bool, }", "timed_out: bool, hedged: bool, }")),
    (
        "core",
        ("registry/trait.Member\n    pub trait Member", "registry/trait.Handle\n    pub trait Handle"),
        ("impl<M: Member>", "impl<M: Handle>"),
        ("registry/", "registry/index\n    pub use self::Handle as Member;\nregistry/"),
    ),
    ("rust", ("Closed, Open, HalfOpen,", "Closed, Open, HalfOpen, Ajar,")),
    ("rust", ("pub queued: u64,", "pub queued: u64, pub hedges: u64,")),
    ("rust", ("trip_for(&self, period: Duration)", "trip_for( &self, length: Duration, )")),
    ("rust", ("impl ManualClock\n    pub fn new() -> Self", "impl ManualClock\n    pub fn new() -> ManualClock")),
    ("rust", ("pub struct Breaker(/* private fields */);", "pub struct Breaker { /* private fields */ }")),
    ("rust", ("    pub fn reset(&self)\n", "    impl Breaker\n    pub fn reset(&self)\n")),
    ("rust", ("!Send for Event", "Send for Event")),
    ("typescript", (' | "half_open"', ' | "half_open" | "ajar"')),
    ("typescript", ("    timeouts: number;\n", "    timeouts: number;\n    hedges: number;\n")),
    ("typescript", ("    opened: {", "    opened: OfCall & {")),
    ("typescript", ("export type Mode =", "\n// mode.d.ts\nexport type Mode =")),
    ("typescript", ('from "./engine.js"', 'from "./platform.js"')),
    ("python", (" dry_run=None,", ""), ("message=None)", "message=None, dry_run=None, hedged=None)")),
    ("python", ("retries, fallbacks)", "retries, fallbacks, hedges)")),
    ("python", ("reset(self)", "reset(self, why=None)")),
    ("c", ("#define BREAKER_REASON_SHED 5", "// Why.\n#define BREAKER_REASON_NEW 7\n#define BREAKER_REASON_SHED 5")),
    ("c", ("} breaker_snapshot_t;", "  uint64_t hedges;\n} breaker_snapshot_t;")),
    ("c", ("double duration_ms)", "\n    double length_ms)")),
    (
        "java",
        (
            "  public static final Mode DRY_RUN;\n",
            "  public static final Mode DRY_RUN;\n  public static final Mode NEW;\n",
        ),
    ),
    ("java", ("implements Executor,AutoCloseable", "implements AutoCloseable,Executor,Cloneable")),
    ("java", ("JnaBackend$Receiver", "JnaBackend$Renamed")),
    ("cfml", ("lib.ManualClock\n", "lib.ManualClock\n  numeric function now()\n")),
]


class CompareTest(unittest.TestCase):
    def faults(self, name, *edits, equivalents=None):
        released = current = (ROOT / f"tests/scripts/samples/{name}.txt").read_text(encoding="utf-8")
        for old, new in edits:
            self.assertIn(old, current)
            current = current.replace(old, new, 1)
        return compare(name, released, current, equivalents or {})

    def test_what_breaks_a_user_is_found(self):
        for case in BREAKS:
            with self.subTest(case):
                self.assertNotEqual(self.faults(*case), [])

    def test_what_breaks_nobody_is_allowed(self):
        for case in ALLOWED:
            with self.subTest(case):
                self.assertEqual(self.faults(*case), [])

    def test_an_equivalent_must_be_there_and_be_needed(self):
        old, new = "Breaker: public void trip();", "Breaker: public final void trip();"
        respelled = ("public void trip();", "public final void trip();")
        self.assertEqual(self.faults("java", respelled), [f"gone: {old}"])
        self.assertEqual(self.faults("java", respelled, equivalents={old: new}), [])
        self.assertEqual(
            self.faults("java", ("  public void trip();\n", ""), equivalents={old: new}),
            [f"gone: {old}\n  and so is its equivalent: {new}"],
        )
        self.assertEqual(self.faults("java", equivalents={old: new}), [f"this equivalent is not needed: {old}"])

    def test_an_equivalent_may_be_a_name(self):
        renamed = [("type ErrorType =", "type ErrorClass ="), ("readonly ErrorType[]", "readonly ErrorClass[]")]
        self.assertEqual(self.faults("typescript", *renamed, equivalents={"ErrorType": "ErrorClass"}), [])


class CommandTest(CheckoutTest):
    def setUp(self):
        self.copy("tests/api", *(listing.path for listing in LISTINGS.values()))
        self.run_script("check-api")

    def test_a_loss_is_named_and_cannot_be_released(self):
        self.edit("bindings-c/breaker.h", "#define BREAKER_OK 0", "")
        for arguments in [(), ("--release",), ()]:
            complaint = self.run_script("check-api", *arguments, fails=True)
            self.assertIn("bindings-c/breaker.h: gone: #define BREAKER_OK 0\n", complaint)

    def test_a_release_promises_what_is_new(self):
        self.edit("bindings-c/breaker.h", "#define BREAKER_OK 0", "#define BREAKER_OK 0\n#define BREAKER_NEW 9")
        self.run_script("check-api", "--release")
        self.run_script("check-api")
        self.edit("bindings-c/breaker.h", "#define BREAKER_NEW 9", "")
        self.assertIn("gone: #define BREAKER_NEW 9", self.run_script("check-api", fails=True))
