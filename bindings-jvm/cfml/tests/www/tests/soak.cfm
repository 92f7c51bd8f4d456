<cfscript>
// Mixed calls from four cfthreads on one breaker: every call is accounted for, and no slot is lost.
setting requestTimeout=1800;
suite = new Suite();
state = new lib.state.DefaultState( 50, 3, 20, new lib.state.monitor.NoOpMonitor(), { ignore: [ "Greeter" ] } );
breaker = new lib.CircuitBreaker( state );
targets = [ () => 1, () => 1, () => 1, suite.failing, new Greeter().refuse ];
callsEach = 5000;

suite.inThreads( 4, () => {
	for ( var i = 0; i < callsEach; i++ ) {
		try {
			breaker.execute( targets[ i % targets.len() + 1 ], 0 );
		} catch ( Greeter.Refused ignored ) {
		}
	}
} )();

totals = state.getJavaBreaker().snapshot();
suite.same( totals.successes() + totals.failures() + totals.ignored() + totals.rejected(), 4 * callsEach );
suite.same( totals.fallbacks(), totals.failures() + totals.rejected() );
suite.same( totals.inFlight(), 0 );
writeOutput( "#4 * callsEach# calls add up" );
</cfscript>
