/** Internal. Loads the jar beside this file, and lets it call CFML. */
component {

	variables.loader = loaderOf( getDirectoryFromPath( getCurrentTemplatePath() ) & "libbreaker.jar" );
	variables.errors = new Errors();
	// createDynamicProxy sees only the server's classes, so it supplies one function and the jar makes the other proxies.
	variables.proxies = make( "libbreaker.CfmlProxies", [ createDynamicProxy( new Caller(), [ "java.util.function.BiFunction" ] ) ] );

	public any function load( required string className ) {
		return loader.loadClass( className );
	}

	/** Calls the only public constructor of one of the jar's classes. */
	public any function make( required string className, array values = [] ) {
		return load( className ).getConstructors()[ 1 ].newInstance( values );
	}

	/** Makes a Java registry with no configuration. */
	public any function makeRegistry() {
		return load( "libbreaker.Registry" ).getConstructor( [ load( "java.util.Map" ) ] ).newInstance( [ {} ] );
	}

	/**
	 * Makes a Java breaker.
	 *
	 * @prepare A function that is given its builder.
	 */
	public any function build( required any prepare, string name = "default", any registry = makeRegistry() ) {
		return registry.get( name, consumer( prepare ) );
	}

	public any function consumer( required any accept ) {
		return implement( "java.util.function.Consumer", { accept: accept } );
	}

	/** A java.util.function.Predicate of exceptions, from a function of an error. */
	public any function errorPredicate( required any matches ) {
		return implement( "java.util.function.Predicate", { test: ( exception ) => matches( errors.toCaught( exception ) ) } );
	}

	/** Implements a Java interface with a component or a struct of functions. A method that it lacks does nothing. */
	public any function implement( required string interfaceName, required any methods ) {
		var type = load( interfaceName );
		var names = [];
		var functions = [];
		for ( var method in type.getMethods() ) {
			if ( structKeyExists( methods, method.getName() ) ) {
				arrayAppend( names, method.getName() );
				arrayAppend( functions, forward( methods, method ) );
			}
		}
		return proxies.implement( type, javaCast( "string[]", names ), functions );
	}

	public boolean function isFunction( required any value ) {
		return isClosure( arguments.value ) || isCustomFunction( arguments.value );
	}

	/** A function of a Java method's parameters, which calls the CFML method of that name. */
	private any function forward( required any methods, required any method ) {
		var name = method.getName();
		var types = method.getParameterTypes();
		var count = arrayLen( types );
		var endsInError = count > 0 && types[ count ].getName() == "java.lang.Exception";
		var givesBoolean = method.getReturnType().getName() == "boolean";
		return function( parameters ) {
			var values = [];
			for ( var i = 1; i <= count; i++ ) {
				values[ i ] = arguments.parameters[ i ] ?: javaCast( "null", "" );
			}
			if ( endsInError && arrayIsDefined( values, count ) ) {
				values[ count ] = errors.toCaught( values[ count ] );
			}
			var answer = invoke( methods, name, values );
			if ( !isNull( local.answer ) ) {
				return givesBoolean ? javaCast( "boolean", answer ) : answer;
			}
		};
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
				server[ key ].loadClass( "libbreaker.CfmlErrorTypes" ).getConstructors()[ 1 ].newInstance( [] );
			}
		}
		return server[ key ];
	}

}
