/** A clock for tests, which moves only when told. Give it to a DefaultState as the option "clock". */
component {

	public any function init() {
		variables.clock = new state.jvm.Bridge().load( "libbreaker.ManualClock" ).getConstructor( [] ).newInstance( [] );
		return this;
	}

	public void function advance( required numeric milliseconds ) {
		clock.advance( createObject( "java", "java.time.Duration" ).ofNanos( javaCast( "long", milliseconds * 1000000 ) ) );
	}

	/** The libbreaker.ManualClock underneath. */
	public any function getJavaClock() {
		return clock;
	}

}
