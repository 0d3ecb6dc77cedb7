"""Half-space trees and the isolation forest."""
