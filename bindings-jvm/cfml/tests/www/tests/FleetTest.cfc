component extends="Suite" {

	function testStatesOfOneNameOpenTogether() {
		var socket = createObject( "java", "java.net.ServerSocket" ).init( 0, 1, createObject( "java", "java.net.InetAddress" ).getLoopbackAddress() );
		var port = toString( socket.getLocalPort() );
		socket.close();
		var redis = createObject( "java", "java.lang.ProcessBuilder" )
			.init( javaCast( "string[]", [ server.system.environment.REDIS_SERVER, "--bind", "127.0.0.1", "--port", port, "--save", "" ] ) )
			.start();
		try {
			var log = createObject( "java", "java.util.Scanner" ).init( callOn( redis, "getInputStream" ) );
			same( isNull( log.findWithinHorizon( "Ready to accept", 0 ) ), false );
			var options = { name: "rates", store: "redis://127.0.0.1:#port#" };
			var heard = latch( 1 );
			var here = new lib.state.DefaultState( options=options );
			var there = new lib.state.DefaultState( monitor={ logOpened: () => heard.countDown() }, options=options );
			here.getJavaBreaker().trip();
			await( heard );
			same( errorOf( () => new lib.CircuitBreaker( there ).execute( () => 1 ) ).type, "CircuitBreakerOpen" );
		} finally {
			callOn( redis, "destroy" );
		}
	}

	function testAnotherStateLearnsTheTypeOfTheLastError() {
		var folder = getTempDirectory() & createUUID();
		var options = { name: "rates", store: "file://#folder#", quorum: "0%" };
		var heard = latch( 1 );
		var there = new lib.state.DefaultState( monitor={ logOpened: () => heard.countDown() }, options=options );
		var here = breakerWith( failedRequestThreshold=1, options=options );
		same( errorOf( () => here.execute( failing ) ).type, "Gateway.Down" );
		await( heard );
		holds( there.getSummary(), 'last error "Gateway.Down"' );
	}

	function testAStoreNeedsANameAndAUrl() {
		holds( errorOf( () => breakerWith( options={ store: "redis://127.0.0.1" } ) ).message, "name" );
		same( errorOf( () => breakerWith( options={ name: "a", store: "not a URL" } ) ).type, "CircuitBreakerConfig" );
	}

	// Lucee 5 cannot call the methods of the JDK's hidden process class directly.
	private function callOn( process, name ) {
		return createObject( "java", "java.lang.Class" ).forName( "java.lang.Process" ).getMethod( name, [] ).invoke( process, [] );
	}

}
