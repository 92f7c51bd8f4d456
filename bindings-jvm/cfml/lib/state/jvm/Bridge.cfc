/** Internal. Loads the jar beside this file, and carries calls and errors between CFML and it. */
component {

	variables.loader = loaderOf( getDirectoryFromPath( getCurrentTemplatePath() ) & "libbreaker.jar" );
	variables.proxies = createObject( "java", "java.lang.reflect.Proxy" );

	public any function load( required string className ) {
		return loader.loadClass( className );
	}

	/**
	 * Makes a Java breaker.
	 *
	 * @prepare A function that is given its builder.
	 * @isIgnored A function that says whether an error is no fault of the dependency.
	 */
	public any function build( required any prepare, string name = "default", any isIgnored = ( error ) => false, string store ) {
		var config = structKeyExists( arguments, "store" ) ? { "store": arguments.store } : {};
		var registry = load( "libbreaker.Registry" ).getConstructor( [ load( "java.util.Map" ) ] ).newInstance( [ config ] );
		// Abort and location() end a request with an exception that fromJava cannot catch. It therefore escapes
		// from this predicate, which leaves the call uncounted, with no retry and no fallback.
		var predicate = implement( "java.util.function.Predicate", { test: isIgnored } );
		return registry.get( name, consumer( ( builder ) => prepare( builder.ignore( predicate ) ) ) );
	}

	public any function consumer( required any accept ) {
		return implement( "java.util.function.Consumer", { accept: accept } );
	}

	/** Implements a Java interface with a component or a struct of functions. A method that it lacks does nothing. */
	public any function implement( required string interfaceName, required any methods ) {
		var handler = new Handler( function( method, parameters ) {
			var name = method.getName();
			if ( method.getDeclaringClass().getName() == "java.lang.Object" ) {
				return method.invoke( loader, parameters );
			}
			if ( structKeyExists( methods, name ) ) {
				var answer = invoke( methods, name, fromJava( parameters ) );
				if ( !isNull( answer ) ) {
					return method.getReturnType().getName() == "boolean" ? javaCast( "boolean", answer ) : answer;
				}
			}
		} );
		// createDynamicProxy sees only the server's classes, so it supplies the handler and Java makes the proxy.
		return proxies.newProxyInstance(
			loader,
			[ load( interfaceName ) ],
			createDynamicProxy( handler, [ "java.lang.reflect.InvocationHandler" ] )
		);
	}

	/** A caught error, with the jar's own exceptions given their CFML types. Any other comes back as it is. */
	public any function translate( required any error ) {
		try {
			switch ( error.type ) {
				case "libbreaker.CircuitOpenException":
				case "libbreaker.RejectedException":
					var rejection = toJava( error ).getCause();
					throw(
						type="CircuitBreakerOpen",
						message=error.message,
						errorCode=rejection.reason().toString(),
						extendedInfo=rejection.summary()
					);
				case "libbreaker.CallTimeoutException":
					throw( type="CircuitBreakerTimeout", message=error.message );
				case "libbreaker.ConfigException":
					throw( type="CircuitBreakerConfig", message=error.message );
			}
		} catch ( any translated ) {
			return translated;
		}
		return error;
	}

	/** The Java exception behind a caught error, or one made from a struct that looks like an error. */
	public any function toJava( required any error ) {
		if ( isInstanceOf( error, "lucee.runtime.exp.CatchBlock" ) ) {
			return error.getPageException();
		}
		try {
			throw( type=error.type ?: "Application", message=error.message ?: "", detail=error.detail ?: "" );
		} catch ( any made ) {
			return made.getPageException();
		}
	}

	public boolean function isFunction( required any value ) {
		return isClosure( value ) || isCustomFunction( value );
	}

	private array function fromJava( required array parameters ) {
		return arrayMap( parameters, function( value ) {
			if ( isNull( value ) || !isInstanceOf( value, "java.lang.Throwable" ) ) {
				return arguments.value ?: javaCast( "null", "" );
			}
			try {
				// Thrown from Java, an exception is unwrapped to the CFML error inside it. Lucee 5's throw() does not do that.
				createObject( "java", "java.lang.invoke.MethodHandles" )
					.throwException( load( "java.lang.Object" ), load( "java.lang.Throwable" ) )
					.invokeWithArguments( [ value ] );
			} catch ( any error ) {
				return translate( error );
			}
		} );
	}

	/** One loader for each copy of the jar, kept for the server's life because a native library cannot be unloaded. */
	private any function loaderOf( required string jar ) {
		var key = "libbreaker " & jar;
		lock name=key timeout=60 {
			if ( !structKeyExists( server, key ) ) {
				if ( !fileExists( jar ) ) {
					throw( type="CircuitBreakerConfig", message="#jar# is missing. Copy the whole lib folder from the libbreaker-cfml archive." );
				}
				// The parent hides the server's own libraries, which may include another version of JNA.
				server[ key ] = createObject( "java", "java.net.URLClassLoader" ).init(
					[ createObject( "java", "java.io.File" ).init( jar ).toURI().toURL() ],
					createObject( "java", "java.lang.ClassLoader" ).getPlatformClassLoader()
				);
			}
		}
		return server[ key ];
	}

}
