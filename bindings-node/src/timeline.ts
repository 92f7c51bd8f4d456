import { SHARES_TIMER } from "#platform";
import { noteContext } from "./listeners.js";
import { Room, reserveStack } from "./overflow.js";

/** What an alarm rings with, so that a promise's `resolve` can serve as it is. */
export const INTERRUPTED = Symbol();
export type Ring = (interrupted: typeof INTERRUPTED) => void;

export interface Alarm {
  readonly at: number;
  readonly ring: Ring;
  /** Someone is waiting for it, so the process must stay alive. */
  awaited: boolean;
  /** Its place in the heap, or -1. */
  index: number;
  timer?: Timer | undefined;
}

/** Milliseconds: less than the core can tell apart, and more than the rounding error in a sum of times. */
const TOLERANCE = 0.0004;

type Timer = ReturnType<typeof setTimeout>;

function inCurrentContext(ring: Ring): Ring {
  const inContext = noteContext?.();
  return inContext ? () => inContext(() => ring(INTERRUPTED)) : ring;
}

/** A clock, in milliseconds, with its alarms in a binary heap. */
export abstract class Timeline {
  protected readonly heap: Alarm[] = [];

  abstract now(): number;
  abstract unixNow(): number;

  /** Never rings before it has returned. */
  set(at: number, ring: Ring, awaited = true): Alarm {
    // An alarm that is awaited settles a promise, which brings its context back. The others would ring in the timer's.
    const alarm: Alarm = { at, ring: awaited ? ring : inCurrentContext(ring), awaited: false, index: -1 };
    this.place(alarm, this.heap.length);
    this.added(alarm, awaited);
    return alarm;
  }

  cancel(alarm: Alarm | undefined): void {
    if (!alarm || alarm.index < 0) return;
    const last = this.heap.pop() as Alarm;
    if (last !== alarm) this.place(last, alarm.index);
    alarm.index = -1;
    this.removed(alarm);
  }

  protected abstract added(alarm: Alarm, awaited: boolean): void;
  protected removed(_alarm: Alarm): void {}

  protected ringDue(): void {
    const now = this.now() + TOLERANCE;
    for (let first = this.heap[0]; first && first.at <= now; first = this.heap[0]) {
      this.cancel(first);
      first.ring(INTERRUPTED);
    }
  }

  /** Puts `alarm` in the heap, moving up or down from the free place `index`. */
  private place(alarm: Alarm, index: number): void {
    const { heap } = this;
    for (;;) {
      const parent = (index - 1) >> 1;
      let child = 2 * index + 1;
      if (child + 1 < heap.length && (heap[child + 1] as Alarm).at < (heap[child] as Alarm).at) child++;
      let next = index;
      if (index > 0 && (heap[parent] as Alarm).at > alarm.at) next = parent;
      else if (child < heap.length && (heap[child] as Alarm).at < alarm.at) next = child;
      if (next === index) break;
      const moved = heap[next] as Alarm;
      heap[index] = moved;
      moved.index = index;
      index = next;
    }
    heap[index] = alarm;
    alarm.index = index;
  }
}

export class ManualTimeline extends Timeline {
  private time = 0;

  now(): number {
    return this.time;
  }

  unixNow(): number {
    return this.time;
  }

  advance(length: number): void {
    // Whole microseconds, as in the core, so that many small steps add up exactly.
    this.time = Math.round((this.time + length) * 1000) / 1000;
    this.ringDue();
  }

  protected added(alarm: Alarm): void {
    if (alarm.at <= this.time) Promise.resolve().then(() => this.ringDue());
  }
}

/** `setTimeout` fires at once if given more. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** One timer serves all alarms. It is left running between calls, as a new one would cost more than a call does. */
class SystemTimeline extends Timeline {
  private source!: Performance;
  private sourceOf: unknown;
  private last = 0;
  private offset = 0;
  private awaited = 0;
  private timer: Timer | undefined;
  private timerAt = Infinity;
  private setBy: unknown;

  now(): number {
    // Fake timers replace both globals, and may start again from 0. Looking up `performance` is slow in browsers.
    if (this.sourceOf !== setTimeout) {
      this.sourceOf = setTimeout;
      this.source = performance;
    }
    const reading = this.source.now();
    if (reading < this.last) this.offset += Math.ceil(this.last - reading);
    this.last = reading;
    return reading + this.offset;
  }

  unixNow(): number {
    return Date.now();
  }

  protected added(alarm: Alarm, awaited: boolean): void {
    if (!SHARES_TIMER) {
      this.armOwn(alarm);
      return;
    }
    if (alarm.at < this.timerAt || this.setBy !== setTimeout) this.arm();
    if (!awaited) return;
    if (this.awaited === 0) this.timer?.ref?.();
    // Counted last, so that an alarm which a stack overflow has left behind keeps no process alive.
    this.awaited++;
    alarm.awaited = true;
  }

  protected override removed(alarm: Alarm): void {
    if (!SHARES_TIMER) clearTimeout(alarm.timer);
    else if (alarm.awaited && --this.awaited === 0) this.timer?.unref?.();
    // A fake timer could be cleared behind our back, and would show among a test's pending ones.
    if (this.heap.length === 0 && this.timer && "clock" in setTimeout) this.arm();
  }

  private arm(): void {
    // Cut short, this could leave every other alarm without a timer.
    reserveStack(Room.Plenty);
    if (this.setBy === setTimeout) clearTimeout(this.timer);
    else this.timer?.unref?.();
    this.timerAt = this.heap[0]?.at ?? Infinity;
    this.setBy = setTimeout;
    const timer =
      this.timerAt === Infinity
        ? undefined
        : this.start(this.timerAt, () => {
            this.ringDue();
            if (this.timer === timer) this.arm();
          });
    this.timer = timer;
    if (this.awaited === 0) timer?.unref?.();
  }

  private armOwn(alarm: Alarm): void {
    alarm.timer = this.start(alarm.at, () => {
      if (alarm.at > this.now() + TOLERANCE) return this.armOwn(alarm);
      this.cancel(alarm);
      alarm.ring(INTERRUPTED);
    });
  }

  private start(at: number, fire: () => void): Timer {
    return setTimeout(fire, Math.min(Math.max(Math.ceil(at - this.now() - TOLERANCE), 0), LONGEST_TIMER));
  }
}

export const systemTimeline: Timeline = new SystemTimeline();
