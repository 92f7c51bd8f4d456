// axios, as http-replay.js drives an adapter. It runs in browsers too.
import axios from "axios";
import { guardAxios } from "libbreaker/axios";

export const axiosClient = (adapter, responseType = "text") => ({
  connect(options) {
    const instance = guardAxios(axios.create({ adapter, responseType, proxy: false }), options);
    return async (url, { body, ...config } = {}) => {
      const { status, data } = await instance({ url, data: body, ...config }).catch((error) => {
        if (!/status code/.test(error.message)) throw error;
        return error.response;
      });
      return { status, text: typeof data === "string" ? data : await new Response(data).text() };
    };
  },
  // A stream's errors are not axios's.
  isNetworkError: (error) => axios.isAxiosError(error) || error.code === "ECONNRESET" || error.message === "terminated",
  answer: (status, data) => ({ status, data }),
  statusOf: (response) => response.status,
});
