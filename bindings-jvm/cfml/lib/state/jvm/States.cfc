/** Internal. Makes the Runner of a state's calls, on its own Java breaker or on a new one. */
component {

	variables.REQUIRED = [
		"isClosed", "isOpened", "canPerformHealthCheck", "getSummary", "reset",
		"trackRequestStart", "trackRequestSuccess", "trackRequestFailure", "trackRequestFallback"
	];

	public any function runnerFor( required any state ) {
		for ( var name in variables.REQUIRED ) {
			if ( !isStruct( state ) || !structKeyExists( state, name ) ) {
				throw( type="CircuitBreakerConfig", message="state has no #name#(). Pass a DefaultState or another ICircuitBreakerState." );
			}
		}
		if ( isPlainDefault( state ) ) {
			return new Runner( state.getJavaBreaker(), state._hasNoTimer ?: false );
		}
		return new Runner( around( state ) );
	}

	/** True of a DefaultState, and of a subclass that overrides none of the interface. */
	private boolean function isPlainDefault( required any state ) {
		if ( !structKeyExists( state, "getJavaBreaker" ) ) {
			return false;
		}
		for ( var type = getMetadata( state ); structKeyExists( type, "extends" ); type = type.extends ) {
			var names = arrayMap( type.functions ?: [], ( method ) => method.name );
			if ( arrayFindNoCase( names, "getJavaBreaker" ) ) {
				return true;
			}
			if ( arraySome( variables.REQUIRED, ( name ) => arrayFindNoCase( names, name ) > 0 ) ) {
				break;
			}
		}
		return false;
	}

	private any function around( required any state ) {
		var bridge = new Bridge();
		var forward = ( name ) => function() {
			return invoke( state, name, arrayMap( arguments, ( value ) => value ) );
		};
		var methods = { trackRequestIgnored: forward( structKeyExists( state, "trackRequestIgnored" ) ? "trackRequestIgnored" : "trackRequestSuccess" ) };
		for ( var name in variables.REQUIRED ) {
			methods[ name ] = forward( name );
		}
		return bridge.build( ( builder ) => builder.state( bridge.implement( "libbreaker.CustomState", methods ) ) );
	}

}
