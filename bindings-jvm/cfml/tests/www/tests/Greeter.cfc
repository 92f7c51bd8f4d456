component {

	function greet( name = "world", greeting = "Hello" ) {
		return "#greeting#, #name#";
	}

	void function wave() {
	}

	function refuse() {
		throw( type="Greeter.Refused" );
	}

}
