/** Internal. A java.lang.reflect.InvocationHandler made from a function. */
component {

	public any function init( required any handle ) {
		variables.handle = arguments.handle;
		return this;
	}

	public any function invoke( any proxy, any method, any parameters ) {
		return handle( arguments.method, arguments.parameters ?: [] );
	}

}
