/**
 * Stand-ins for as much of Doris's plugin interface as laketail uses, since Doris publishes no artifact of it. The
 * plugin is compiled against them, and the test host runs them. No jar may hold them: a BE refuses such a plugin.
 */
package org.apache.doris.jni.spi;
