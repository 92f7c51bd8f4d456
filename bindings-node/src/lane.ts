// The fast lane, by the rules of schema/lane.toml. The core sets its terms at each visit.

import { Slot } from "./bridge.js";
import { NONE } from "./core.js";
import { BOUNDS_MS, LaneFlag, LaneWord } from "./lane-layout.js";
import { read, small } from "./numbers.js";

/** What a call or a permit keeps of its admission. */
export interface Admission {
  began: number;
  /** When its time is up. */
  until: number;
  ticket: number;
  successes: number;
  tag: number;
}

/** Gives the core the permit that it stands for. */
export function writePermit(numbers: Float64Array, admission: Omit<Admission, "until">): void {
  numbers[Slot.Began] = admission.began;
  numbers[Slot.Ticket] = admission.ticket;
  numbers[Slot.EarlierSuccesses] = admission.successes;
  numbers[Slot.Tag] = admission.tag;
}

/** Rounds milliseconds to whole microseconds, as the bridge does. */
const micros = (time: number): number => Math.floor(time * 1000 + 0.5);

/**
 * The terms as of the last visit, and what has been counted since.
 * No call may come between a change of the counts and its caller's note of it, or a stack overflow could part them.
 */
export class Lane {
  /** It is 0 while the lane is shut. */
  flags = 0;
  admitted = 0;
  succeeded = 0;
  /** A count for each bucket of the histogram, and then their sum. */
  durations: number[] | undefined = undefined;

  private generation = 0;
  private nextTicket = 0;
  private successes = 0;
  private firstTicket = 0;
  private until = 0;
  private slots = 0;
  private lastTicket = 0;
  private quick = 0;
  private allowance = 0;

  /** Fills in `admission`, unless the core must decide. */
  admit(admission: Admission, now: number): boolean {
    const { flags } = this;
    const ticket = this.nextTicket + this.admitted;
    const successes = this.successes + this.succeeded;
    if (
      !(flags & LaneFlag.Open) ||
      (flags & LaneFlag.Limited && (ticket >= this.lastTicket || ticket - successes >= this.slots)) ||
      (flags & LaneFlag.Expires && now >= this.until)
    )
      return false;
    admission.began = now;
    admission.until = now + this.allowance;
    admission.ticket = ticket;
    admission.successes = successes;
    admission.tag = flags & LaneFlag.Tag;
    this.admitted++;
    return true;
  }

  /** Counts a success and gives its duration, which is 0 unless the lane is timed. Gives `NONE` if the core must. */
  count(admission: Admission, now: number): number {
    const { flags } = this;
    const { began, until, ticket, tag } = admission;
    if (!flags || tag !== (flags & LaneFlag.Tag) || ticket < this.firstTicket || now >= this.until || now >= until)
      return NONE;
    let duration = 0;
    if (flags & LaneFlag.Timed) {
      const took = micros(now) - micros(began);
      duration = took / 1000;
      if (duration >= this.quick || took >= micros(until - began)) return NONE;
      if (flags & LaneFlag.Histogram) {
        this.durations ??= Array(BOUNDS_MS.length + 2).fill(0);
        let bucket = 0;
        while (duration > (BOUNDS_MS[bucket] as number)) bucket++;
        (this.durations[bucket] as number)++;
        (this.durations[BOUNDS_MS.length + 1] as number) += took;
      }
    }
    this.succeeded++;
    return duration;
  }

  /** Shuts the lane, so that a visit which is interrupted cannot leave one that is out of date. */
  protected writeTally(numbers: Float64Array): void {
    this.flags = 0;
    numbers[Slot.Generation] = this.generation;
    numbers[Slot.Admitted] = this.admitted;
    numbers[Slot.Succeeded] = this.succeeded;
    numbers[Slot.Durations] = NONE;
    if (this.durations) numbers.set(this.durations, Slot.Durations);
  }

  protected readTerms(numbers: Float64Array): void {
    const flags = small(numbers, Slot.Lane + LaneWord.Flags);
    if (!flags) return;
    this.generation = read(Slot.Generation, numbers);
    this.nextTicket = read(Slot.Lane + LaneWord.Tickets, numbers);
    this.successes = read(Slot.Lane + LaneWord.Successes, numbers);
    this.firstTicket = read(Slot.Lane + LaneWord.FirstTicket, numbers);
    this.until = read(Slot.Lane + LaneWord.Until, numbers);
    this.allowance = read(Slot.Lane + LaneWord.Allowance, numbers);
    // Until some breaker needs these, V8 gives none of them room for a large number.
    if (flags & LaneFlag.Timed) this.quick = read(Slot.Lane + LaneWord.Quick, numbers);
    if (flags & LaneFlag.Limited) {
      this.slots = read(Slot.Lane + LaneWord.Slots, numbers);
      this.lastTicket = read(Slot.Lane + LaneWord.LastTicket, numbers);
    }
    this.flags = flags;
  }
}
