<cfscript>
// One breaker across requests, as an application holds it. Requested with step=make, then abort, then use.
suite = new Suite();
if ( url.step == "make" ) {
	server.monitor = new lib.state.monitor.InMemoryMonitor();
	server.breaker = new lib.CircuitBreaker( new lib.state.DefaultState( 1, 1, 60000, server.monitor ) );
	server.state = new CountingState();
	server.custom = new lib.CircuitBreaker( server.state );
	writeOutput( "made" );
} else if ( url.step == "abort" ) {
	writeOutput( "aborting" );
	server.breaker.execute( function() {
		server.custom.execute( function() {
			abort;
		}, "spare" );
	}, "spare" );
	throw( type="Assertion", message="the request went on after abort" );
} else {
	suite.same( server.breaker.execute( suite.failing, "spare" ), "spare" );
	// The aborted call filled the one slot, and then freed it.
	suite.same(
		server.monitor.getEvents().map( ( line ) => listFirst( line, " " ) ),
		[ "Opened", "Closed", "Opened", "Failure", "Error" ]
	);
	suite.same( server.state.calls, [ "success 1" ] );
	writeOutput( "a breaker outlives the request that made it" );
}
</cfscript>
