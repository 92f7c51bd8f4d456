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

// A second breaker goes through the options of tests/soak-mix.txt. The server runs in the checkout's top folder.
lines = fileRead( createObject( "java", "java.io.File" ).init( "tests/soak-mix.txt" ).getAbsolutePath() )
	.listToArray( chr( 10 ) )
	.filter( ( line ) => !line.startsWith( "##" ) );
mixState = new lib.state.DefaultState( options={ failureCount: "off", openAtCapacity: false, openFor: "1ms" } );
mixBreaker = new lib.CircuitBreaker( mixState );
javaBreaker = mixState.getJavaBreaker();
bridge = new lib.state.jvm.Bridge();
counters = {};
for ( name in [ "calls", "run", "answered", "dry_run", "retry_factor", "adaptive_circuit", "adaptive_limit" ] ) {
	counters[ name ] = createObject( "java", "java.util.concurrent.atomic.AtomicLong" ).init();
}
count = ( name, shown = true ) => counters[ name ].getAndAdd( shown ? 1 : 0 );
listen = ( kind, listener ) => javaBreaker.on(
	bridge.load( "libbreaker.Event$Kind" ).getField( kind ).get( nullValue() ),
	bridge.consumer( listener )
);
listen( "REJECTED", ( event ) => count( "dry_run", event.dryRun() ) );
listen( "RETRY", ( event ) => count( "retry_factor", event.delay().get().toMillis() == 3 ) );
listen( "OPENED", ( event ) => count( "adaptive_circuit", event.rule().get().toString() == "failure_score" ) );

function applyLine( line ) {
	var learned = javaBreaker.snapshot();
	count( "adaptive_limit", learned.usualDuration().isPresent() && !learned.usualFailureRate().isPresent() );
	javaBreaker.configure( bridge.consumer( function( builder ) {
		line.listToArray( " " ).each( ( pair ) => builder.option( pair.listFirst( "=" ), pair.listLast( "=" ) ) );
	} ) );
}

// Each line gets healthy calls with an outage among them.
callsALine = 400;
suite.inThreads( 4, () => {
	for ( var i = 0; i < 2 * lines.len() * callsALine / 4; i++ ) {
		var number = count( "calls" );
		var place = number % callsALine;
		if ( place == 0 ) {
			applyLine( lines[ number / callsALine % lines.len() + 1 ] );
		}
		var answered = mixBreaker.execute( function() {
			count( "run" );
			return place >= 200 && place < 240 ? suite.failing() : true;
		}, false );
		count( "answered", answered );
		// Or one open period would take the rest of the line's calls.
		if ( !answered ) {
			sleep( 1 );
		}
	}
} )();

totals = javaBreaker.snapshot();
suite.same( counters.answered.get() + totals.fallbacks(), counters.calls.get() );
// A value that comes late reaches its caller, but is counted as a timeout.
late = counters.answered.get() - totals.successes();
suite.same( late >= 0 && late <= totals.timeouts(), true );
suite.same( totals.inFlight() + totals.queued(), 0 );
// An attempt that ends during its injected delay runs no target either.
cutShort = totals.successes() + totals.failures() + totals.ignored() - counters.run.get() - totals.injectedFailures();
suite.same( cutShort >= 0 && cutShort <= totals.injectedDelays(), true );
suite.same( totals.injectedFailures() > 0 && totals.injectedDelays() > 0, true );
suite.same( counters.keyArray().filter( ( name ) => counters[ name ].get() == 0 ), [] );
writeOutput( "#4 * callsEach + counters.calls.get()# calls add up" );
</cfscript>
