// DefaultState's track methods, called by hand.
component extends="Suite" {

	function testATokenSettlesOnce() {
		var state = new lib.state.DefaultState( 2 );
		var token = state.trackRequestStart();
		state.trackRequestStart();
		state.trackRequestFailure( token, errorOf( failing ) );
		state.trackRequestFailure( token, errorOf( failing ) );
		same( state.isClosed(), true );
		same( totalsOf( state, "failures,inFlight" ), [ 1, 1 ] );
	}

	function testForeignTokensSettleTheOpenCallsOldestFirst() {
		var clock = new lib.ManualClock();
		var monitor = new lib.state.monitor.InMemoryMonitor();
		var state = new lib.state.DefaultState( 5, 3, 1000, monitor, { clock: clock } );
		var tokens = [];
		for ( var i = 1; i <= 3; i++ ) {
			tokens.append( state.trackRequestStart() );
			clock.advance( 10 );
		}
		same( state.isOpened(), true );
		state.trackRequestSuccess( getTickCount() );
		same( state.isClosed(), true );
		state.trackRequestSuccess( tokens[ 1 ] );
		state.trackRequestIgnored( tokens[ 2 ] );
		state.trackRequestFailure( "any text", { type: "Made", message: "by hand" } );
		same( monitor.getEvents(), [ "Opened", "Success in 30 ms", "Closed", "Failure in 10 ms" ] );
		same( totalsOf( state, "successes,ignored,failures,inFlight" ), [ 1, 1, 1, 0 ] );
	}

	function testAForeignTokenCanEndAHealthCheck() {
		var clock = new lib.ManualClock();
		var state = new lib.state.DefaultState( failedRequestThreshold=1, timerDurationInMilliseconds=100, options={ clock: clock } );
		state.trackRequestFailure( 0, errorOf( failing ) );
		clock.advance( 100 );
		state.trackRequestStart();
		state.trackRequestSuccess( 0 );
		same( state.isClosed(), true );
	}

	function testWithNoOpenCallAForeignTokenIsACallThatEndedAtOnce() {
		var state = new lib.state.DefaultState( 3 );
		var other = new lib.state.DefaultState( 1, 1 );
		var error = errorOf( failing );
		state.trackRequestSuccess( 0 );
		state.trackRequestFailure( 0, error );
		state.trackRequestFailure( other.trackRequestStart(), error );
		same( state.isClosed(), true );
		same( totalsOf( other, "inFlight" ), [ 1 ] );
		state.trackRequestFailure( {}, error );
		same( state.isOpened(), true );
		state.trackRequestSuccess( "late" );
		same( state.isOpened(), true );
		state.reset();
		same( state.isClosed(), true );
	}

	function testAForeignTokenLeavesAWholeCallAlone() {
		var state = new lib.state.DefaultState();
		var inFlight = new lib.CircuitBreaker( state ).execute( function() {
			state.trackRequestSuccess( 0 );
			return totalsOf( state, "inFlight" );
		} );
		same( [ inFlight, totalsOf( state, "successes,inFlight" ) ], [ [ 1 ], [ 2, 0 ] ] );
	}

	function testEachForeignTokenOfManyThreadsSettlesOneCall() {
		var state = new lib.state.DefaultState();
		inThreads( 4, () => {
			for ( var i = 1; i <= 100; i++ ) {
				state.trackRequestStart();
				state.trackRequestSuccess( getTickCount() );
			}
		} )();
		same( totalsOf( state, "successes,inFlight" ), [ 400, 0 ] );
	}

	function testResetEndsTheOpenCalls() {
		var state = new lib.state.DefaultState( 1, 2 );
		var token = state.trackRequestStart();
		state.trackRequestStart();
		state.reset();
		state.trackRequestFailure( token, errorOf( failing ) );
		same( state.isClosed(), true );
		same( totalsOf( state, "failures,inFlight" ), [ 0, 0 ] );
	}

	function testTheCollectorLeavesADroppedTokensCallOpen() {
		var monitor = new lib.state.monitor.InMemoryMonitor();
		var state = new lib.state.DefaultState( activeRequestThreshold=1, monitor=monitor );
		state.trackRequestStart();
		// A bare Java permit that is dropped later shows when the collector has been by.
		var witness = new lib.state.DefaultState();
		witness.getJavaBreaker().start();
		var deadline = getTickCount() + 60000;
		while ( totalsOf( witness, "inFlight" )[ 1 ] && getTickCount() < deadline ) {
			createObject( "java", "java.lang.System" ).gc();
		}
		same( totalsOf( witness, "inFlight" ), [ 0 ] );
		same( monitor.getEvents(), [ "Opened" ] );
		state.trackRequestSuccess( 0 );
		same( totalsOf( state, "successes,ignored,inFlight" ), [ 1, 0, 0 ] );
	}

}
