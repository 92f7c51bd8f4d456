package libbreaker;

/**
 * The functions of breaker.h that Java uses, but for the few in {@link Backend} that every call runs through.
 *
 * <p>A pointer is a {@code long}, a text is a {@code byte[]} with its NUL, and
 * a struct or an out parameter is a {@code long[]} that is copied in and out.
 */
interface Abi {
    void breaker_text_free(long text);
    int breaker_options_create(long[] out);
    int breaker_options_set(long options, byte[] key, byte[] value);
    int breaker_options_set_number(long options, byte[] key, double value);
    int breaker_options_set_clock(long options, long clock);
    int breaker_options_set_state(long options);
    int breaker_options_set_storage(long options, long storage, long release, long context);
    void breaker_options_free(long options);
    int breaker_clock_create(long now, long release, long context, long[] out);
    int breaker_clock_advance(long clock, double ms);
    int breaker_clock_read(long clock, long[] nowMs);
    void breaker_clock_free(long clock);
    int breaker_create(byte[] name, long options, long[] out);
    int breaker_configure(long breaker, long options);
    int breaker_reset(long breaker);
    int breaker_trip(long breaker, double durationMs);
    int breaker_state_observe(long breaker, byte opened, byte refusing);
    int breaker_state_read(long breaker, long[] state);
    int breaker_snapshot_read(long breaker, long[] snapshot);
    int breaker_summary_read(long breaker, long[] out);
    int breaker_options_visit(long breaker, long visitor, long context);
    void breaker_free(long breaker);
    int breaker_permit_start(long breaker, long[] permit, long[] result);
    int breaker_permit_success(long breaker, long[] permit);
    int breaker_permit_failure(long breaker, long[] permit, double retryAfterMs);
    int breaker_permit_ignore(long breaker, long[] permit);
    int breaker_fallback_record(long breaker);
    int breaker_call_watch(long call, long wake, long release, long context);
    int breaker_call_resume(long call, long[] step);
    int breaker_overrun_end(long breaker);
    int breaker_events_subscribe(long breaker, int kinds, long listener, long release, long context, long[] out);
    void breaker_subscription_free(long subscription);
    int breaker_storage_reply(long job, byte[] error, long[] failuresMs, long count, long lastMs);
    void breaker_background_mute();
    int breaker_registry_create(byte[] config, int format, long clock, long[] out);
    int breaker_registry_load(byte[] path, long clock, long[] out);
    int breaker_registry_get(long registry, byte[] name, long options, long[] out);
    int breaker_registry_configure(long registry, byte[] config, int format);
    int breaker_registry_reload(long registry);
    int breaker_registry_clear(long registry);
    int breaker_registry_subscribe(long registry, int kinds, long listener, long release, long context, long[] out);
    int breaker_registry_visit_breakers(long registry, long visitor, long context);
    int breaker_registry_visit_bulkheads(long registry, long visitor, long context);
    int breaker_registry_prometheus(long registry, long[] out);
    int breaker_registry_ready(long registry);
    int breaker_registry_close(long registry);
    void breaker_registry_free(long registry);
    int breaker_log_guard_create(long options, String[] errorTypes, long count, long[] out);
    int breaker_log_guard_check(long guard, byte[] type, long[] shouldLog, long[] suppressed);
    int breaker_log_guard_visit(long guard, long visitor, long context);
    void breaker_log_guard_free(long guard);
}
