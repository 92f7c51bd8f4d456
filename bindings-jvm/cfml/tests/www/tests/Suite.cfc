component {

	function same( actual, expected ) {
		if ( compare( serializeJSON( actual ), serializeJSON( expected ) ) ) {
			throw( type="Assertion", message="expected #serializeJSON( expected )#, got #serializeJSON( actual )#" );
		}
	}

	function holds( text, part ) {
		if ( !find( part, text ) ) {
			throw( type="Assertion", message="expected '#part#' in '#text#'" );
		}
	}

	function errorOf( action ) {
		try {
			action();
		} catch ( any error ) {
			return error;
		}
		throw( type="Assertion", message="expected an error" );
	}

	function failing() {
		throw( type="Gateway.Down", message="no route", detail="tried twice", errorCode="E7", extendedInfo="more" );
	}

	function breakerWith() {
		return new lib.CircuitBreaker( new lib.state.DefaultState( argumentCollection=arguments ) );
	}

	function totalsOf( state, names ) {
		var snapshot = state.getJavaBreaker().snapshot();
		return listToArray( names ).map( ( name ) => val( invoke( snapshot, name, [] ) ) );
	}

	function latch( count ) {
		return createObject( "java", "java.util.concurrent.CountDownLatch" ).init( count );
	}

	function await( latch ) {
		same( latch.await( 60, createObject( "java", "java.util.concurrent.TimeUnit" ).SECONDS ), true );
	}

	// Starts `count` cfthreads, and returns a function that joins them.
	function inThreads( count, action ) {
		var names = [];
		for ( var i = 1; i <= count; i++ ) {
			names.append( "t" & createUUID().replace( "-", "", "all" ) );
			// A thread gets copies of its attributes, so the action goes by way of the request scope.
			request[ names.last() ] = action;
			thread name=names.last() key=names.last() {
				request[ attributes.key ]();
			}
		}
		return () => {
			thread action="join" name=names.toList();
			names.each( ( name ) => same( cfthread[ name ].error.message ?: cfthread[ name ].status, "COMPLETED" ) );
		};
	}

}
