component extends="lib.state.DefaultState" {

	function init() {
		return super.init( options={ retries: 1, retryDelay: 0 } );
	}

}
