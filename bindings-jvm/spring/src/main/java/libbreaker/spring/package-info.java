/** libbreaker in a Spring Boot application. */
package libbreaker.spring;
