/** A registry's metrics in Micrometer. */
package libbreaker.micrometer;
