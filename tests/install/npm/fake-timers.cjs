/** The same tests for Jest and Vitest. `timers` is `jest` or `vi`. */
module.exports = ({ Breaker, TimeoutError }, { test, expect, beforeEach, afterEach }, timers) => {
  const never = () => new Promise(() => {});
  beforeEach(() => void timers.useFakeTimers());
  afterEach(() => void timers.useRealTimers());

  test("a timeout passes with fake time, and no sooner", async () => {
    let ended;
    const breaker = new Breaker("timeout", { timeout: "1h" });
    breaker.execute(never).catch((error) => {
      ended = error;
    });
    await timers.advanceTimersByTimeAsync(3_599_000);
    expect(ended).toBeUndefined();
    await timers.advanceTimersByTimeAsync(2000);
    expect(ended).toBeInstanceOf(TimeoutError);
    // The leap of fake time is no pause.
    expect(breaker.snapshot().timeouts).toBe(1);
  });

  test("so does the open period", () => {
    const breaker = new Breaker("open", { openFor: "1h" });
    breaker.trip();
    timers.advanceTimersByTime(3_599_000);
    expect(breaker.state).toBe("open");
    timers.advanceTimersByTime(2000);
    expect(breaker.state).toBe("half_open");
  });

  test("so do retry delays", async () => {
    const result = new Breaker("retry", { retries: 2, retryDelay: "1h" }).tryExecute(() => Promise.reject(new Error()));
    await timers.runAllTimersAsync();
    expect((await result).attempts).toBe(3);
  });

  test("a breaker made on real time follows fake time, and then real time again", async () => {
    timers.useRealTimers();
    const breaker = new Breaker("shared");
    await breaker.execute(async () => {}, { timeout: "1min" });
    timers.useFakeTimers();
    const result = breaker.tryExecute(never, { timeout: "1h" });
    await timers.advanceTimersByTimeAsync(3_601_000);
    expect((await result).status).toBe("timed_out");
    await breaker.execute(async () => {}, { timeout: 10 });
    timers.useRealTimers();
    expect((await breaker.tryExecute(never, { timeout: 20 })).status).toBe("timed_out");
  });
};
