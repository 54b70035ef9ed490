/** What the API and the Doris plugin share. Not for other callers: some of it takes raw addresses. */
package laketail.internal;
